-- Runs the recorder in a terminal window, which the next recording reuses.

local M = {}

---@type integer?
local previous

---@param buffer integer
---@return integer window
local function show(buffer)
  local window = previous and vim.fn.bufwinid(previous) or -1
  if window == -1 then
    local origin = vim.api.nvim_get_current_win()
    vim.cmd(require("dlight").options.terminal)
    window = vim.api.nvim_get_current_win()
    vim.wo[window].winfixheight = true
    vim.api.nvim_set_current_win(origin)
  end
  vim.api.nvim_win_set_buf(window, buffer)
  -- Another workspace's recording may still run there.
  if previous and vim.api.nvim_buf_is_valid(previous) and vim.b[previous].dlight_ended then
    vim.api.nvim_buf_delete(previous, { force = true })
  end
  previous = buffer
  return window
end

---The cursor stays in the user's window.
---@param request dlight.RunInTerminal
---@param root string
---@return integer pid
function M.run(request, root)
  local buffer = vim.api.nvim_create_buf(false, true)
  vim.b[buffer].dlight_root = root
  return vim.api.nvim_win_call(show(buffer), function()
    local job = vim.fn.jobstart(request.command, {
      term = true,
      cwd = request.cwd,
      env = next(request.env) and request.env or nil,
      on_exit = function()
        if vim.api.nvim_buf_is_valid(buffer) then
          vim.b[buffer].dlight_ended = true
        end
        -- In Terminal mode the next key would close the window, summary and all.
        if vim.api.nvim_get_current_buf() == buffer then
          vim.cmd.stopinsert()
        end
      end,
    })
    vim.bo[buffer].filetype = "dlight"
    -- A terminal follows its output only while the cursor is on the last line.
    vim.api.nvim_win_set_cursor(0, { vim.api.nvim_buf_line_count(buffer), 0 })
    return vim.fn.jobpid(job)
  end)
end

return M
