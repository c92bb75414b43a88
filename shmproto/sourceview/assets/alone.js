
// The page of `dsssched coverage --html`. Its address ends in #FILE:LINE.
const data = JSON.parse(document.getElementById("data").textContent);
const view = new SourceView(document.querySelector("main"), {
  load: async path => data.files.find(file => file.path === path) ?? null,
  onLine: (path, line) => history.replaceState(null, "", `#${encodeURI(path)}:${line.number}`),
});
function followAddress() {
  const [, name, number] = location.hash.match(/^#(.*):(\d+)$/) ?? [];
  if (name) view.show(decodeURI(name), Number(number));
}
addEventListener("hashchange", followAddress);
view.update(data).then(followAddress);
