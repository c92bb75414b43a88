local t = setmetatable({}, {__index = coroutine.yield})
pcall(coroutine.wrap(function() return t.x end))
