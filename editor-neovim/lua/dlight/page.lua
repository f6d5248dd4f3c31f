-- Opens the timeline and analyser page in a browser.

local M = {}

---The address is shown too, for a session whose browser is on another machine.
---@param server dlight.Server
function M.open(server)
  ---@param answer { url: string }
  server:execute("view", nil, function(answer)
    local _, failure = vim.ui.open(answer.url)
    vim.notify((failure and "dlight: open this in a browser: " or "dlight: ") .. answer.url)
  end)
end

return M
