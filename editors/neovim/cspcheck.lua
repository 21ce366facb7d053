-- Put this file in ~/.config/nvim/plugin/.

vim.filetype.add({ extension = { csp = "cspm", cspm = "cspm", occ = "occam" } })

---@type table
local config = { name = "cspcheck", cmd = { "cspcheck", "lsp" }, root_dir = vim.fn.getcwd() }

---@type integer?
local client

vim.api.nvim_create_autocmd("FileType", {
  pattern = { "cspm", "occam" },
  callback = function(event)
    if vim.lsp.start then
      vim.lsp.start(config)
    else -- Neovim 0.7
      client = client or vim.lsp.start_client(config)
      vim.lsp.buf_attach_client(event.buf, client)
    end
    vim.bo.commentstring = "-- %s"
    vim.keymap.set("n", "<leader>c", vim.lsp.codelens.run, { buffer = event.buf, desc = "Check this assertion" })
    if vim.lsp.codelens.enable then
      vim.lsp.codelens.enable(true, { bufnr = event.buf })
    else -- Before Neovim 0.12
      vim.api.nvim_create_autocmd({ "BufEnter", "CursorHold", "InsertLeave" }, {
        buffer = event.buf,
        callback = function()
          vim.lsp.codelens.refresh({ bufnr = event.buf })
        end,
      })
    end
  end,
})
