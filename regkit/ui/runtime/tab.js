// Identify the browser and the tab, keep the tab's screen state, and correct Streamlit's handling of the page.

const DOUBLE_CLICK_MILLISECONDS = 400;
const DOUBLE_CLICK_PIXELS = 8;
// Up to this width, the sidebar covers the page.
const MENU_OVERLAY_PIXELS = 768;

// Storage throws if it is blocked or full. Work then lasts as long as the page.
function readItem(area, key) {
  try {
    return window[area].getItem(`regkit.${key}`);
  } catch {
    return null;
  }
}

function writeItem(area, key, value) {
  try {
    window[area].removeItem(`regkit.${key}`);
    window[area].setItem(`regkit.${key}`, value);
  } catch {}
  return value;
}

function generateId() {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

function identifyTab() {
  const previousTabId = readItem("sessionStorage", "tab");
  // A duplicated tab inherits the storage of a tab that is still open, and needs its own id.
  const isReload = previousTabId && readItem("sessionStorage", "open") === "no";
  writeItem("sessionStorage", "open", "yes");
  addEventListener("pageshow", () => writeItem("sessionStorage", "open", "yes"));
  addEventListener("pagehide", () => writeItem("sessionStorage", "open", "no"));
  return {
    browser_id: readItem("localStorage", "browser") ?? writeItem("localStorage", "browser", generateId()),
    tab_id: isReload ? previousTabId : writeItem("sessionStorage", "tab", generateId()),
    previous_tab_id: previousTabId,
    screen: readItem("sessionStorage", "screen"),
    is_new_address: performance.getEntriesByType("navigation")[0]?.type === "navigate",
  };
}

// Streamlit does not rerun after reconnecting, and a new session would discard the user's next click.
function watchConnection(onReconnect) {
  const app = document.querySelector("[data-test-connection-state]");
  const observer = new MutationObserver(() => app.dataset.testConnectionState === "CONNECTED" && onReconnect());
  if (app) observer.observe(app, { attributeFilter: ["data-test-connection-state"] });
}

// The page can be redrawn between two clicks, so that the second one lands on another control.
function ignoreSecondClicks() {
  let firstClick = null;
  function filterClick(event) {
    if (!event.isTrusted) return;
    const isRepeated =
      firstClick &&
      Math.hypot(event.x - firstClick.x, event.y - firstClick.y) < DOUBLE_CLICK_PIXELS &&
      (event.detail === 2 || event.timeStamp - firstClick.timeStamp < DOUBLE_CLICK_MILLISECONDS);
    if (isRepeated) {
      event.stopImmediatePropagation();
      event.preventDefault();
      return;
    }
    const button = event.target.closest(":is(.stButton, .stFormSubmitButton) button");
    firstClick = button && !button.closest("[class*=st-key-repeatable]") ? event : null;
  }
  addEventListener("click", filterClick, { capture: true });
}

// Streamlit closes the menu after a choice only if the user agent names a phone.
function closeMenuAfterChoice() {
  addEventListener("click", (event) => {
    const sidebar = event.target.closest?.("[data-testid=stSidebarNavLink]")?.closest("[data-testid=stSidebar]");
    if (!sidebar || innerWidth > MENU_OVERLAY_PIXELS) return;
    setTimeout(() => {
      if (sidebar.dataset.collapsed === "true") return;
      sidebar.querySelector("[data-testid=stSidebarCollapseButton] button").click();
    }, 100);
  });
}

// The address follows every edit. Only a change of page adds an entry, so that Back leaves the page.
function mergeHistoryEntries() {
  const pushState = history.pushState.bind(history);
  history.pushState = (state, title, url) =>
    new URL(url, location.href).pathname === location.pathname
      ? history.replaceState(state, title, url)
      : pushState(state, title, url);
}

// style.css starts this animation on an error when it appears.
function scrollToErrors() {
  addEventListener("animationstart", (event) => {
    if (event.animationName === "regkit-error") event.target.scrollIntoView({ block: "nearest" });
  });
}

export default function ({ data, setTriggerValue }) {
  if (!window.regkitTab) {
    window.regkitTab = { identity: identifyTab(), messageQueue: reduceRenderingWork() };
    watchConnection(() => window.regkitTab.notify("reconnect", true));
    ignoreSecondClicks();
    closeMenuAfterChoice();
    mergeHistoryEntries();
    scrollToErrors();
  }
  const tab = window.regkitTab;
  tab.notify = setTriggerValue;
  if (data.screen) tab.identity.screen = writeItem("sessionStorage", "screen", data.screen);
  if (data.request && data.request !== tab.answeredRequest) {
    tab.answeredRequest = data.request;
    setTriggerValue("identity", { ...tab.identity });
  } else if (data.screen) {
    tab.identity.is_new_address = false;
  }
}
