// Creates an index, writes to it, waits until the writes are searchable, and searches.
// Needs Node 18 or later, PENSTOCK_URL and PENSTOCK_API_KEY.

import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";

async function penstock(path, body, retries = 5) {
  const request = {
    method: body ? "POST" : "GET",
    body: JSON.stringify(body),
    headers: {
      Authorization: `Bearer ${process.env.PENSTOCK_API_KEY}`,
      "Content-Type": "application/json",
      // The same on each retry, so that a write cannot apply twice.
      "Idempotency-Key": randomUUID(),
    },
  };
  while (true) {
    const response = await fetch(process.env.PENSTOCK_URL + path, request);
    const answer = await response.json();
    if (response.ok) return answer;
    if (retries-- === 0 || !response.headers.has("Retry-After")) {
      throw Object.assign(new Error(answer.detail), { code: answer.code });
    }
    await sleep(1000 * response.headers.get("Retry-After"));
  }
}

const fields = [
  { name: "name", type: "string" },
  { name: "price", type: "float" },
];
await penstock("/v1/indexes", { slug: "lamps-js", fields }).catch((error) => {
  if (error.code !== "index_exists") throw error;
});

const documents = [
  { id: "1", name: "Brass lantern", price: 39.5 },
  { id: "2", name: "Paper lantern", price: "cheap" },
];
let job = await penstock("/v1/indexes/lamps-js/documents:batch", { documents });
while (job.status === "pending") job = await penstock(`/v1/jobs/${job.jobId}?wait=20`);

const { receipts } = await penstock(`/v1/jobs/${job.jobId}/receipts?status=failed`);
for (const receipt of receipts) console.log("failed:", receipt.documentId, receipt.errors[0].code);

const { hits } = await penstock("/v1/indexes/lamps-js/search", { q: "lantren" });
for (const hit of hits) console.log("found:", hit.document.name);
