-- Makes the plugin work without a call to setup().

if not vim.g.loaded_dlight then
  require("dlight").setup()
end
