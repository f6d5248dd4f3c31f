-- Derives dlight's highlight groups from the colour scheme.

local M = {}

-- The tints are fixed, since a scheme's own warning colours are often so pale that they blend to grey.
local LEVELS = {
  { hint = "Comment", tint = 0xff9a3d, amount = 0.04 },
  { hint = "Comment", tint = 0xff9a3d, amount = 0.07 },
  { hint = "DiagnosticWarn", tint = 0xff8c38, amount = 0.12 },
  { hint = "DiagnosticError", tint = 0xff7333, amount = 0.17 },
  { hint = "DiagnosticError", tint = 0xff5a2e, amount = 0.23 },
}

---What each group was last set to here, which tells it from a definition of the user's.
---@type table<string, table>
local defined = {}

---@param name string
---@param style vim.api.keyset.highlight
local function define(name, style)
  local current = vim.api.nvim_get_hl(0, { name = name })
  if vim.tbl_isempty(current) or vim.deep_equal(current, defined[name]) then
    vim.api.nvim_set_hl(0, name, style)
    defined[name] = vim.api.nvim_get_hl(0, { name = name })
  end
end

---@param base integer
---@param tint integer
---@param amount number
---@return integer
local function blend(base, tint, amount)
  local colour = 0
  for _, unit in ipairs({ 0x10000, 0x100, 1 }) do
    local from, to = math.floor(base / unit) % 0x100, math.floor(tint / unit) % 0x100
    colour = colour + math.floor(from + (to - from) * amount + 0.5) * unit
  end
  return colour
end

local function define_all()
  local background = vim.api.nvim_get_hl(0, { name = "Normal", link = false }).bg
    or (vim.o.background == "dark" and 0x1c1c1c or 0xffffff)
  for level, heat in ipairs(LEVELS) do
    define("DlightHeat" .. level, { bg = blend(background, heat.tint, heat.amount) })
    define("DlightHint" .. level, { link = heat.hint })
  end
  define("DlightBetter", { link = "DiagnosticOk" })
  define("DlightWorse", { link = "DiagnosticError" })
  define("DlightRecord", { link = "DiagnosticHint" })
  define("DlightLens", { link = "Comment" })
end

function M.follow_colour_scheme()
  local group = vim.api.nvim_create_augroup("dlight.highlights", {})
  vim.api.nvim_create_autocmd("ColorScheme", { group = group, callback = define_all })
  vim.api.nvim_create_autocmd("OptionSet", { group = group, pattern = "background", callback = define_all })
  define_all()
end

return M
