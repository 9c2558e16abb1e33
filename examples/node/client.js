// Upload, fit and predict from Node, with stubs generated from proto/ and nothing else of fedss.
//
//   npm install
//   node client.js ../../proto unit.invite
//
// It keeps its credential beside the invite, and writes the model to visits.fedss.

import { randomBytes } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { promisify } from "node:util";
import grpc from "@grpc/grpc-js";
import loader from "@grpc/proto-loader";

const [protoFolder, invitePath] = process.argv.slice(2);
const invite = JSON.parse(readFileSync(invitePath, "utf8"));
const { v1 } = grpc.loadPackageDefinition(
  loader.loadSync(["fedss/v1/aggregator.proto", "fedss/v1/analyst.proto"], {
    includeDirs: [protoFolder],
    enums: String,
    longs: Number,
    defaults: true,
  }),
).fedss;

// Trust the invite's authority alone. The certificate has one fixed name, whatever the address.
const connect = (Service) =>
  new Service(invite.address, grpc.credentials.createSsl(Buffer.from(invite.authority)), {
    "grpc.ssl_target_name_override": "fedss-aggregator",
    "grpc.default_authority": "fedss-aggregator",
  });

// Store the credential before joining: the token works for that one credential only.
const credentialPath = `${invitePath}.credential`;
if (!existsSync(credentialPath)) {
  writeFileSync(credentialPath, randomBytes(32).toString("hex"), { mode: 0o600, flag: "wx" });
}
const credential = readFileSync(credentialPath, "utf8");
const metadata = new grpc.Metadata();
metadata.set("authorization", `Bearer ${credential}`);

const aggregator = connect(v1.Aggregator);
const analyst = connect(v1.Analyst);
const call = (client, method, request) => promisify(client[method]).call(client, request, metadata);

function upload(pool, columns, rows) {
  return new Promise((resolve, reject) => {
    const stream = analyst.addRows(metadata, (error, reply) =>
      error ? reject(error) : resolve(reply),
    );
    stream.write({ start: { pool, columns, notPrivate: true, label: "client.js" } });
    for (let first = 0; first < rows.length; first += 1000) {
      stream.write({ rows: { rows: rows.slice(first, first + 1000) } });
    }
    stream.end({ end: {} });
  });
}

async function fit(request) {
  let job = await call(analyst, "startFit", request);
  while (job.state === "QUEUED" || job.state === "RUNNING") {
    const progressSeen = job.progressCount;
    job = await call(analyst, "getJob", { job: job.id, waitSeconds: 20, progressSeen });
    job.progress.forEach((line) => console.error(line));
  }
  if (job.state !== "DONE") throw new Error(`${job.errorCode}: ${job.error}`);
  return job;
}

async function download(job) {
  const pieces = await analyst.getJobModel({ job: job.id }, metadata).toArray();
  return Buffer.concat(pieces.map((piece) => piece.content));
}

const row = (...cells) => ({ cells: cells.map(String) });

// A synthetic survey, in which older people answer with more visits.
const answers = ["0", "1-2", "3-5", "6+"];
const rows = Array.from({ length: 2400 }, (_, i) => {
  const age = 20 + (i % 60);
  return row(age, answers[Math.min(3, Math.floor(age / 40 + (i % 7) / 4))]);
});

try {
  await call(aggregator, "join", {
    protocolVersion: 1,
    token: invite.token,
    credential,
    role: "analyst",
  });
  const { pool } = await upload("visits", ["age", "visits"], rows);
  const job = await fit({ pools: [pool.name], counts: { formula: "visits ~ age" } });
  console.error(job.text);
  writeFileSync("visits.fedss", await download(job));
  const { predictions } = await call(analyst, "predict", {
    job: job.id,
    notPrivate: true,
    columns: ["age"],
    rows: [row(25), row(70)],
  });
  console.log(JSON.stringify({ rows: pool.rows, predictions }));
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
} finally {
  aggregator.close();
  analyst.close();
}
