-- Put this file in ~/.config/nvim/plugin/.

vim.filetype.add({ extension = { cspm = "csp" } })

--- Lenses must not be asked for before the server is there.
---@param _ table
---@param buffer integer
local function on_attach(_, buffer)
  vim.keymap.set("n", "<leader>c", vim.lsp.codelens.run, { buffer = buffer, desc = "Check this assertion" })
  if vim.lsp.codelens.enable then
    vim.lsp.codelens.enable(true, { bufnr = buffer })
  else -- Before Neovim 0.12
    vim.api.nvim_create_autocmd({ "BufEnter", "CursorHold", "InsertLeave" }, {
      buffer = buffer,
      callback = function()
        vim.lsp.codelens.refresh({ bufnr = buffer })
      end,
    })
  end
end

---@type table
local config = { name = "cspcheck", cmd = { "cspcheck", "lsp" }, root_dir = vim.fn.getcwd(), on_attach = on_attach }

---@type integer?
local client

vim.api.nvim_create_autocmd("FileType", {
  pattern = { "csp", "occam" },
  callback = function(event)
    vim.bo.commentstring = "-- %s"
    if vim.lsp.start then
      vim.lsp.start(config)
    else -- Neovim 0.7
      client = client or vim.lsp.start_client(config)
      vim.lsp.buf_attach_client(event.buf, client)
    end
  end,
})
