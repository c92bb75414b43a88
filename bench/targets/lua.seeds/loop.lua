local function f(n) return n * 2 end
local t = {}
for i = 1, 3 do t[i] = f(i) end
return table.concat(t, ",")
