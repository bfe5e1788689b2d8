// Every use of the private API of Streamlit's front end. tab.py prepends this file to tab.js.
// If a release moves these names, pages repaint more slowly, and tests/browser/test_repaint.py fails.

// A longer run is displayed in stages, at this interval.
const BATCH_MILLISECONDS = 120;

function findStreamlitApp() {
  const element = document.querySelector("[data-testid=stApp]") ?? {};
  let fiber = element[Object.keys(element).find((key) => key.startsWith("__reactFiber$"))];
  while (fiber && !fiber.stateNode?.connectionManager) fiber = fiber.return;
  return fiber?.stateNode;
}

// Streamlit renders the whole page, sidebar included, whenever messages arrive: three to seven times a run.
// Deliver a run's messages together and in order, and return the queue of those not yet delivered.
function batchMessages(app, connection) {
  const deliver = connection.onMessage;
  const queue = [];
  let isBatching = false;
  let timer = null;
  function flush() {
    clearTimeout(timer);
    timer = null;
    for (const item of queue.splice(0)) deliver(...item);
  }
  connection.onMessage = (message, ...rest) => {
    if (message.type === "newSession") {
      flush();
      // A change of page clears the elements and updates the address in separate renders.
      isBatching = message.newSession.pageScriptHash === app.state.currentPageScriptHash;
    } else if (message.type === "sessionStatusChanged" && !message.sessionStatusChanged.scriptIsRunning) {
      isBatching = false;
    }
    queue.push([message, ...rest]);
    if (isBatching) timer ??= setTimeout(flush, BATCH_MILLISECONDS);
    else flush();
  };
  return queue;
}

// Every run sends the menu again. Reusing the previous object lets React skip rendering an unchanged one.
function reuseNavigation(connection) {
  const deliver = connection.onMessage;
  let previous = null;
  connection.onMessage = (message, ...rest) => {
    const isNavigation = message.type === "navigation";
    if (isNavigation && (!message.hash || message.hash !== previous?.hash)) previous = message;
    deliver(isNavigation ? previous : message, ...rest);
  };
}

// Return the queue of batched messages, or null if a name is missing.
function reduceRenderingWork() {
  const app = findStreamlitApp();
  const connection = app?.connectionManager.websocketConnection?.args;
  // Outside a frame, Streamlit receives its own messages to the host, and matches each against 20 URL patterns.
  if (window.parent === window) app?.hostCommunicationMgr?.closeHostCommunication?.();
  if (!connection?.onMessage) return null;
  reuseNavigation(connection);
  return batchMessages(app, connection);
}
