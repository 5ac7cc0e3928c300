// Puts outside GraphQL libraries to work on an endpoint. Reads {task, url, token, ...} as JSON, and prints its findings.
const { readFileSync } = require("node:fs");
const graphql = require("graphql");
const { auditServer } = require("graphql-http");

const request = JSON.parse(readFileSync(0, "utf8"));

function fetchWithToken(url, options = {}) {
  return fetch(url, { ...options, headers: { ...options.headers, authorization: `Bearer ${request.token}` } });
}

async function clientSchema() {
  const query = graphql.getIntrospectionQuery({
    specifiedByUrl: true,
    directiveIsRepeatable: true,
    schemaDescription: true,
    inputValueDeprecation: true,
    oneOf: true,
  });
  const headers = { "content-type": "application/json" };
  const reply = await fetchWithToken(request.url, { method: "POST", headers, body: JSON.stringify({ query }) });
  const schema = graphql.buildClientSchema((await reply.json()).data);
  graphql.assertValidSchema(schema);
  return schema;
}

// What graphql-js answers when it serves the same schema, holding no data.
async function answer(schema, { query, variables }) {
  const result = await graphql.graphql({ schema, source: query, variableValues: variables });
  return { isValid: "data" in result, data: result.data };
}

const tasks = {
  async print() {
    return graphql.printSchema(await clientSchema());
  },
  async answer() {
    const schema = await clientSchema();
    return Promise.all(request.requests.map((one) => answer(schema, one)));
  },
  async audit() {
    const results = await auditServer({ url: request.url, fetchFn: fetchWithToken });
    return results.map(({ name, status }) => ({ name, status }));
  },
};

tasks[request.task]().then((findings) => console.log(JSON.stringify(findings)));
