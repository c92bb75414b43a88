// The start of every script that the benchmark gives to duktape. The rest of a
// script is calls of t, each of which tries one built-in function.
function values() {
  return [
    "The quick \u00e9 fox, 12.5e3", "a(b+|[c-e]{2,})\\d*?$", '{"a":[1,2.5,null,"\\u0041"]}',
    "2020-02-29T12:30:00Z", "for (var k in this) { switch (k) { case 'x': continue; default: k++ } }",
    0, 3, -7.25, 1e21, true, null, [3, "b", 1.5, [2]], { a: 1, get b() { return 2; } },
    /(\w+)\s(?=q)|f.x/gi, new Date(86400000), new RangeError("no"), new Uint8Array([1, 2, 250, 4]),
    new DataView(new ArrayBuffer(16)), function (a, b) { return a < b ? a + b : a % 3; },
    Object, Math, JSON, String, Reflect, Date, new TextDecoder(), CBOR, Symbol,
    { e: eval, f: parseFloat, i: parseInt, r: RegExp, u: encodeURIComponent, d: decodeURI, n: Function }
  ];
}

function t(receiver, method, first, second) {
  var all = values();
  var self = all[receiver % all.length];
  try {
    var own = Object.getOwnPropertyNames(self);
    var names = own.concat(Object.getOwnPropertyNames(Object.getPrototypeOf(self)));
    var result = self[names[method % names.length]](all[first % all.length], all[second % all.length]);
    JSON.stringify(result);
  } catch (error) {
    String(error.stack);
  }
}
