return ("%d %s"):format(math.floor(1.5), "ab"):gsub("(%a+)", "<%1>")
