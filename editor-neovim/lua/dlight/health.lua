-- :checkhealth dlight

local M = {}

---@param program string
local function check_program(program)
  local version = vim.system({ program, "--version" }):wait(5000)
  if version.code ~= 0 then
    vim.health.error(program .. " does not run", version.stderr)
    return
  end
  vim.health.ok(("%s, at %s"):format(vim.trim(version.stdout), program))
  local own = require("dlight").VERSION
  if vim.trim(version.stdout) ~= "dlight " .. own then
    vim.health.warn(
      "The plugin's version is " .. own,
      "Run :Dlight build, or install that version of the program"
    )
  end

  vim.health.start("This machine (dlight doctor)")
  local doctor = vim.system({ program, "doctor" }):wait(10000)
  local show = doctor.code == 0 and vim.health.info or vim.health.error
  show(vim.trim(doctor.stdout .. doctor.stderr))
end

function M.check()
  vim.health.start("Installation")
  if vim.fn.has("nvim-0.11") == 0 then
    vim.health.error("dlight needs Neovim 0.11 or later")
    return
  end
  if vim.fn.exists(":Dlight") == 0 then
    vim.health.error("The plugin is not loaded", 'Call require("dlight").setup()')
  end
  if require("dlight").options.heat and not vim.o.termguicolors then
    vim.health.warn("Lines are not tinted without 'termguicolors'; hints show all the same")
  end
  local servers = require("dlight.server")
  local program = require("dlight.program").find()
  if not program then
    vim.health.error("The dlight program was not found", "Run :Dlight build, or see :help dlight-install")
    return
  end
  check_program(program)

  vim.health.start("Workspaces")
  for root, server in pairs(servers.all()) do
    vim.health.ok(("%s: %s"):format(root, server.status and server.status.experiment or "no experiment"))
  end
  if not next(servers.all()) then
    vim.health.info("No server runs yet. :Dlight record starts one.")
  end
end

return M
