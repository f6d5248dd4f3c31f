-- Going to where the cost is: hot lines, the next and previous of them, and a function's callers.

local costs = require("dlight.costs")

local M = {}

---@param uri string
---@param line integer From 0
function M.jump(uri, line)
  local position = { line = line, character = 0 }
  vim.lsp.util.show_document({ uri = uri, range = { start = position, ["end"] = position } }, "utf-16")
  vim.cmd("normal! ^")
end

---@param server dlight.Server
function M.list_hot_lines(server)
  ---@param lines dlight.HotLine[]
  server:request("dlight/hotLines", nil, function(lines)
    if #lines == 0 then
      vim.notify("dlight: there are no hot lines; record a program that has debug information")
      return
    end
    local items, rows, place_width = {}, {}, 0
    for index, hot in ipairs(lines) do
      items[index] = { filename = hot.path, lnum = hot.line + 1, text = hot.label .. "  " .. hot.text }
      rows[index] = ("%s:%d"):format(vim.fn.fnamemodify(hot.path, ":~:."), hot.line + 1)
      place_width = math.max(place_width, vim.fn.strdisplaywidth(rows[index]))
    end
    for index, hot in ipairs(lines) do
      local padding = (" "):rep(place_width - vim.fn.strdisplaywidth(rows[index]))
      rows[index] = ("%s%s |%12s | %s"):format(rows[index], padding, hot.label, hot.text)
    end
    vim.fn.setqflist({}, " ", {
      title = "Hot lines, by their self cost",
      items = items,
      quickfixtextfunc = function(range)
        return vim.list_slice(rows, range.start_idx, range.end_idx)
      end,
    })
    vim.cmd("botright copen " .. math.min(#items, 10))
    vim.wo[0][0].wrap = false
  end)
end

---Moves down or up the file, wrapping around; from a file without cost, to the hottest line of all.
---@param server dlight.Server
---@param direction 1|-1
function M.step(server, direction)
  ---@param lines dlight.LineHeat[]
  costs.request(server, "dlight/lineHeat", vim.api.nvim_get_current_buf(), function(lines)
    if #lines == 0 then
      server:execute("showHottest")
      return
    end
    local ordered = direction > 0 and lines or vim.iter(lines):rev():totable()
    local here = vim.fn.line(".") - 1
    local found = vim.iter(ordered):find(function(heat)
      return (heat.line - here) * direction > 0
    end)
    vim.cmd(("normal! %dG^zv"):format((found or ordered[1]).line + 1))
  end)
end

---Does what a click on the nearest lens above the cursor would do.
---@param server dlight.Server
function M.choose_caller(server)
  ---@param lenses lsp.CodeLens[]
  costs.request(server, "textDocument/codeLens", vim.api.nvim_get_current_buf(), function(lenses)
    local nearest, nearest_line = nil, -1
    for _, lens in ipairs(lenses) do
      local line = lens.range.start.line
      if line > nearest_line and line < vim.fn.line(".") then
        nearest, nearest_line = lens.command.arguments[1], line
      end
    end
    ---@cast nearest { function: string, callers: dlight.Caller[] }?
    if not nearest or #nearest.callers == 0 then
      vim.notify("dlight: the cursor is in no function with recorded callers")
      return
    end
    local choices = vim.tbl_map(function(caller)
      return { label = ("%-10s %s"):format(caller.label, caller["function"]), caller = caller }
    end, nearest.callers)
    require("dlight.choice").ask("Callers of " .. nearest["function"], choices, function(choice)
      if choice.caller.uri then
        M.jump(choice.caller.uri, choice.caller.line or 0)
      else
        vim.notify("dlight: that caller has no source")
      end
    end)
  end)
end

return M
