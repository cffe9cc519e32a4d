// Runs one short job under a lease, through a client that is generated from the OpenAPI document:
//
//     npm ci && npm run build && npm start -- POOL JOB
//
// It shows the typed calls. ../python/hold.py shows what a long job needs as well: renewals in the
// background, resending, giving up in time, and stop notices.
import { randomBytes } from "node:crypto";
import createClient from "openapi-fetch";
import type { components, paths } from "./api.js";

type Lease = components["schemas"]["Lease"];
type Problem = components["schemas"]["Problem"];

const [pool = "default", job = "build-41"] = process.argv.slice(2);
const token = process.env.LEASEHOLD_TOKEN;
const api = createClient<paths>({
  baseUrl: process.env.LEASEHOLD_SERVER ?? "http://127.0.0.1:7480",
  headers: token ? { Authorization: `Bearer ${token}` } : {},
});
const header = { "Lease-Secret": randomBytes(24).toString("hex") };

function leaseOf({ data, error }: { data?: Lease; error?: Problem }): Lease {
  if (!data) {
    console.error(`refused: ${error?.detail} (${error?.reason})`);
    process.exit(75);
  }
  return data;
}

let lease = leaseOf(await api.POST("/v1/leases", { params: { header }, body: { pool, job, gives_back: ["release"] } }));
const path = { id: lease.id };
while (lease.state !== "held") {
  console.log(`${lease.state}: ${lease.reason}`);
  lease = leaseOf(await api.POST("/v1/leases/{id}/renew", { params: { header, path, query: { wait: "30s" } } }));
}

// The job goes here. It has to be over well within the lease's ttl.
console.log(`${lease.job} runs in slot ${lease.slot}, with fence ${lease.fence}`);

lease = leaseOf(await api.POST("/v1/leases/{id}/release", { params: { header, path }, body: { outcome: "success" } }));
console.log(`${lease.state}: ${lease.reason}`);
