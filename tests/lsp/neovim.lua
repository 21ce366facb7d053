-- Edits main.csp, which includes library.csp, through Neovim's own client. neovim.rs writes both files.

local PATIENCE = 60000

---@param what string
---@param condition fun(): any
local function await(what, condition)
  assert(vim.wait(PATIENCE, condition, 20), "never happened: " .. what)
end

---@param found any
---@param expected any
local function same(found, expected)
  assert(vim.deep_equal(found, expected), vim.inspect(found) .. " is not " .. vim.inspect(expected))
end

---@param number integer from 1
---@return string
local function line(number)
  return vim.fn.getline(number)
end

--- Puts the cursor on the first match in the buffer.
---@param pattern string
local function go_to(pattern)
  vim.fn.cursor(1, 1)
  assert(vim.fn.search(pattern, "c") > 0, "no " .. pattern)
end

--- Asks about the place of the cursor.
---@param method string
---@param more table?
---@return any
local function ask(method, more)
  local params = vim.tbl_extend("force", vim.lsp.util.make_position_params(0, "utf-16"), more or {})
  local _, answer = next(vim.lsp.buf_request_sync(0, method, params, PATIENCE))
  return answer.result
end

---@param count integer
---@return table[]
local function diagnostics(count)
  await(count .. " diagnostics", function()
    return #vim.diagnostic.get(0) == count
  end)
  return vim.diagnostic.get(0)
end

local function session()
  vim.cmd("edit main.csp")
  local main = vim.api.nvim_get_current_buf()

  -- Neovim turns the server's columns into bytes, past a character that takes two UTF-16 units.
  local typo = diagnostics(1)[1]
  same(line(typo.lnum + 1):sub(typo.col + 1, typo.end_col), "cofee")

  go_to("coin")
  assert(ask("textDocument/hover").contents.value:find("coin :: Int => Event", 1, true))

  go_to("cofee")
  local labels = vim.tbl_map(function(item)
    return item.label
  end, ask("textDocument/completion"))
  assert(vim.tbl_contains(labels, "coffee") and vim.tbl_contains(labels, "amount"))
  vim.cmd("normal! cwcoffee")
  diagnostics(0)

  go_to("coffee")
  same(#ask("textDocument/references", { context = { includeDeclaration = true } }), 2)
  vim.lsp.buf.definition()
  await("the jump", function()
    return vim.fn.expand("%:t") == "library.csp"
  end)
  same(vim.fn.expand("<cword>"), "coffee")

  -- Neither buffer is saved from here on.
  vim.lsp.buf.rename("tea")
  await("the rename", function()
    return line(2) == "channel tea"
  end)
  vim.api.nvim_set_current_buf(main)
  same(line(2), "{- 😀 -} MACHINE = coin?amount -> tea -> STOP")

  -- Neovim holds back the changes to the other buffer for a moment.
  go_to("tea")
  await("both changes", function()
    return ask("textDocument/definition") ~= nil and #vim.diagnostic.get(main) == 0
  end)

  go_to("assert")
  await("the lens", function()
    vim.api.nvim_exec_autocmds("CursorHold", { buffer = main })
    return #vim.lsp.codelens.get(main) == 1
  end)
  vim.cmd("normal \\c")
  assert(diagnostics(1)[1].message:find("<coin.1, tea>", 1, true))
end

local passed, why = xpcall(session, debug.traceback)
io.stderr:write(passed and "the session ended well" or why, "\n")
vim.cmd(passed and "qall!" or "cquit!")
