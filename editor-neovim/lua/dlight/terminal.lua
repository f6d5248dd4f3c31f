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

---A terminal follows its output only while the cursor is on the last line.
---@param window integer
local function follow(window)
  vim.api.nvim_win_set_cursor(window, { vim.fn.line("$", window), 0 })
end

---@param buffer integer
local function finish(buffer)
  if not vim.api.nvim_buf_is_loaded(buffer) then
    return
  end
  vim.b[buffer].dlight_ended = true
  -- In Terminal mode the next key would close the window, summary and all.
  if vim.api.nvim_get_current_buf() == buffer then
    vim.cmd.stopinsert()
  end
  for _, window in ipairs(vim.fn.win_findbuf(buffer)) do
    follow(window)
  end
end

---The cursor stays in the user's window.
---@param request dlight.RunInTerminal
---@param root string
---@param on_exit? fun(status: integer)
---@return integer pid
function M.run(request, root, on_exit)
  local buffer = vim.api.nvim_create_buf(false, true)
  vim.b[buffer].dlight_root = root
  return vim.api.nvim_win_call(show(buffer), function()
    local job = vim.fn.jobstart(request.command, {
      term = true,
      cwd = request.cwd,
      env = next(request.env) and request.env or nil,
      on_exit = vim.schedule_wrap(function(_, status)
        finish(buffer)
        if on_exit then
          on_exit(status)
        end
      end),
    })
    vim.bo[buffer].filetype = "dlight"
    follow(vim.api.nvim_get_current_win())
    -- Typing to the target moves the cursor up.
    vim.api.nvim_create_autocmd("WinLeave", {
      buffer = buffer,
      callback = function()
        if not vim.b[buffer].dlight_ended then
          follow(vim.api.nvim_get_current_win())
        end
      end,
    })
    return vim.fn.jobpid(job)
  end)
end

return M
