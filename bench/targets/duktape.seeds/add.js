function add(a, b) { return a + b; }
var x = add(1, "2");
