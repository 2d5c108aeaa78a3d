// The OpenAPI page. "Try it out" uses the dashboard's token unless another is entered.

import { authorization } from "./api.js";

SwaggerUIBundle({
  url: "openapi.json",
  dom_id: "#reference",
  deepLinking: true,
  validatorUrl: null,
  requestInterceptor: (request) => ({
    ...request,
    headers: { ...authorization(), ...request.headers },
  }),
});
