SwaggerUIBundle({
  url: "/openapi.json",
  dom_id: "#api",
  deepLinking: true,
  defaultModelsExpandDepth: -1, // each route shows its own schemas, and the full list is slow
  validatorUrl: null, // or the document's address would be sent to another host
});
