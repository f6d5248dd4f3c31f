-- Offering the user a list, through whichever picker they have put behind `vim.ui.select`.

local M = {}

---@param prompt string
---@param choices { label: string }[]
---@param on_choice fun(choice: table) Not called when the user cancels
function M.ask(prompt, choices, on_choice)
  vim.ui.select(choices, {
    prompt = prompt .. ":",
    kind = "dlight",
    format_item = function(choice)
      return vim.fn.strcharpart(vim.fn.strtrans(choice.label), 0, math.max(vim.o.columns - 8, 72))
    end,
  }, function(choice)
    if choice then
      -- Clears the built-in list, which would make the next message ask for Enter.
      vim.cmd.redraw()
      on_choice(choice)
    end
  end)
end

---@param items? { name: string }[]
---@return string[]
function M.names(items)
  return vim.tbl_map(function(item)
    return item.name
  end, items or {})
end

return M
