-- The health of a Terraform object or a TerraformSet, for Argo CD. It uses none of Lua's libraries.
local spec = obj.spec or {}
local status = obj.status or {}

local conditions = {}
local list = status.conditions or {}
for index = 1, #list do
  conditions[list[index].type] = list[index]
end
local ready, stalled = conditions.Ready, conditions.Stalled

if ready == nil or status.observedGeneration ~= obj.metadata.generation then
  return { status = "Progressing", message = "Waiting for nigari to see this spec" }
end
if stalled ~= nil and stalled.status == "True" then
  return { status = "Degraded", message = stalled.message }
end
local missing = conditions.DependencyMissing
if missing ~= nil and missing.status == "True" then
  return { status = "Degraded", message = missing.message }
end

-- These end by themselves once something else has.
local waits = {
  AppliesPaused = true,
  DeletionBlockedByDependantsReason = true,
  DependencyNotReady = true,
  HeldByPullRequest = true,
  LockHeld = true,
  MoveInProgress = true,
  WindowClosed = true,
}
if ready.status == "False" and not waits[ready.reason] then
  return { status = "Degraded", message = ready.message }
end

local is_running = status.runs ~= nil and status.runs.current ~= nil
if spec.suspend and not is_running then
  return { status = "Suspended", message = "Suspended by spec.suspend" }
end
if obj.metadata.deletionTimestamp ~= nil and ready.status == "True" then
  return { status = "Progressing", message = "Being deleted" }
end
if ready.status == "True" then
  local check = conditions.HealthCheck
  if check ~= nil and check.status == "False" then
    return { status = "Degraded", message = check.message }
  end
  return { status = "Healthy", message = ready.message }
end
if ready.reason == "TerraformPlannedWithChanges" then
  -- A plan is all that `planOnly` asks for. Any other waits for a person.
  return { status = spec.planOnly and "Healthy" or "Suspended", message = ready.message }
end
if obj.kind == "TerraformSet" and ready.reason == "Suspended" then
  return { status = "Suspended", message = ready.message }
end
return { status = "Progressing", message = ready.message }
