-- dlight's hover on its own, with links that can be followed.

local M = {}

---Takes the addresses out of the text, since concealed ones still count towards a line's width.
---@param markdown string
---@return string[] lines
---@return table<string, { uri: string, line: integer }> places By the text of their line
local function split_links(markdown)
  local lines, places = vim.split(markdown, "\n", { trimempty = true }), {}
  for index, text in ipairs(lines) do
    local before, label, uri, line, after = text:match("^(.-)%[(.*)%]%((file://%S-)#L(%d+)%)(.*)$")
    if uri then
      lines[index] = before .. label .. after
      places[lines[index]] = { uri = uri, line = tonumber(line) - 1 }
    end
  end
  return lines, places
end

---A second call moves the cursor into the window, where Enter follows a line's link.
---@param server dlight.Server
function M.show(server)
  server:request("textDocument/hover", vim.lsp.util.make_position_params(0, "utf-16"), function(hover)
    if not hover then
      vim.notify("dlight: this line has no cost")
      return
    end
    local lines, places = split_links(hover.contents.value)
    local buffer = vim.lsp.util.open_floating_preview(lines, "markdown", { focus_id = "dlight" })
    vim.keymap.set("n", "<CR>", function()
      local place = places[vim.api.nvim_get_current_line()]
      if place then
        vim.cmd.close()
        require("dlight.navigation").jump(place.uri, place.line)
      end
    end, { buffer = buffer, desc = "Go to this caller or callee" })
  end)
end

return M
