// @ts-check

const began = Date.now();
const deadline = began + Number(document.body.dataset.deadline);

/** @param {string} id */
const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** The proxy holds this until a machine is ready. Something in between may give up sooner. */
async function isOver() {
  try {
    const reply = await fetch(location.origin + location.pathname, {
      method: "HEAD",
      headers: { "Lowtide-Wait": "1" },
      cache: "no-store",
      redirect: "manual",
    });
    const reason = reply.headers.get("Lowtide-Reason");
    return reason ? !["wake-deadline", "queue-full", "withdrawn"].includes(reason) : reply.status < 500;
  } catch {
    return false;
  }
}

async function wait() {
  while (Date.now() < deadline) {
    if (await isOver()) {
      location.reload();
      return;
    }
    await new Promise((resume) => setTimeout(resume, 1000));
  }
  clearInterval(clock);
  element("status").textContent = "It did not wake in time. Whoever runs it can find the reason with “lowtide why”.";
  element("bar").hidden = true;
  element("again").hidden = false;
}

const clock = setInterval(() => {
  element("elapsed").textContent = `Waited ${Math.round((Date.now() - began) / 1000)} s`;
}, 1000);
element("again").addEventListener("click", () => location.reload());
wait();
