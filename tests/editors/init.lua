-- A user's configuration: the plugin with no call to setup(), a status line, some keys, and clangd on request.

vim.opt.runtimepath:append(vim.env.DLIGHT_REPOSITORY .. "/editor-neovim")
vim.g.dlight = { path = vim.env.DLIGHT_BINARY }
-- Room for a long message, which would otherwise wait for Enter.
vim.o.cmdheight = 3
vim.o.number = true
vim.o.termguicolors = true
vim.o.laststatus = 3
vim.o.statusline = "%t line %l [%{v:lua.require'dlight'.statusline()}]"
vim.keymap.set("n", "]h", "<Plug>(dlight-next)")
vim.keymap.set("n", "[h", "<Plug>(dlight-previous)")

vim.api.nvim_create_user_command("Clangd", function()
  vim.lsp.start({ name = "clangd", cmd = { "clangd-19", "--log=error" }, root_dir = vim.fn.getcwd() })
  vim.lsp.inlay_hint.enable()
end, {})
