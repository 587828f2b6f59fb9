// What the reader has chosen lives in the address, so that reloading, Back and a copied link work.

// A notebook's frame has no address of its own, and must leave the notebook's history alone.
const HAS_ADDRESS = location.protocol !== "about:";
// Safari refuses more than 100 changes in 10 s.
const ADDRESS_PAUSE_MS = 150;

const readAddress = () => new URLSearchParams(HAS_ADDRESS ? location.hash.slice(1) : "");
const address = { values: readAddress(), followers: [], gesture: null, timer: 0 };
const addressed = (key) => address.values.get(key);

// Calls `follow` now, and whenever one of these keys changes.
function followAddress(keys, follow) {
  const state = () => JSON.stringify(keys.map(addressed));
  let known = state();
  address.followers.push(() => {
    if (state() === known) return;
    known = state();
    follow();
  });
  follow();
}

function writeAddress(method) {
  clearTimeout(address.timer);
  address.timer = 0;
  if (HAS_ADDRESS) history[method](null, "", `${location.href.split("#")[0]}#${address.values}`);
}

// Null removes a key. Changes in a row by one `gesture`, such as typing, are one step of the history.
function go(changes, gesture = null) {
  const values = new URLSearchParams(address.values);
  for (const [key, value] of Object.entries(changes)) {
    if (value == null || value === "") values.delete(key);
    else values.set(key, value);
  }
  if (`${values}` === `${address.values}`) return;
  const continues = gesture && gesture === address.gesture;
  if (address.timer && !continues) writeAddress("replaceState");
  Object.assign(address, { values, gesture });
  if (continues) address.timer ||= setTimeout(writeAddress, ADDRESS_PAUSE_MS, "replaceState");
  else writeAddress("pushState");
  for (const follow of address.followers) follow();
}

function goToSection(id, changes = {}) {
  go({ at: id, ...changes });
  const section = byId(id);
  const quietly = { preventScroll: true, focusVisible: false };
  section.tabIndex = -1;
  section.focus(quietly);
  section.scrollIntoView();
}

addEventListener("popstate", () => {
  clearTimeout(address.timer);
  Object.assign(address, { values: readAddress(), gesture: null, timer: 0 });
  for (const follow of address.followers) follow();
});
