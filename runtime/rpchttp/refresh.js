// Replaces the page's content in place. A reload would close the open stacks,
// and a Refresh header does nothing once the address has an anchor.
const period = 1000 * document.currentScript.dataset.seconds;

const nameOf = (stack) => stack.closest("[id]").id + "\n" + stack.firstElementChild.textContent;
const keyOf = (stack) => nameOf(stack) + "\n" + stack.lastElementChild.textContent;

// A stack that has moved on since the last time is known by its name.
function keepOpen(old, fresh) {
  const stacks = [...fresh.querySelectorAll("details")];
  const byKey = Map.groupBy(stacks, keyOf), byName = Map.groupBy(stacks, nameOf);
  for (const open of old.querySelectorAll("details[open]")) {
    for (const stack of byKey.get(keyOf(open)) ?? byName.get(nameOf(open)) ?? []) {
      stack.open = true;
    }
  }
}

async function refresh() {
  const stale = document.getElementById("stale");
  try {
    const response = await fetch(location.origin + location.pathname + location.search, { signal: AbortSignal.timeout(10000) });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    // Whatever answers in the node's place has no such element.
    const old = stale.nextElementSibling, fresh = page.getElementById("stale").nextElementSibling;
    keepOpen(old, fresh);
    const { scrollX, scrollY } = window;
    old.replaceWith(fresh);
    scrollTo(scrollX, scrollY);
    stale.hidden = true;
  } catch {
    stale.hidden = false;
  }
  setTimeout(refresh, period);
}

setTimeout(refresh, period);
