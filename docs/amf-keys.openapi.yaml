openapi: 3.0.3
info:
  title: Corekeep AMF key API
  version: 1.0.0
  description: |
    Served by `corekeep serve --role amf`. An enclave derives KAMF from KSEAF (TS 33.501 A.7) and
    seals it under a handle. KAMF never leaves; the keys below it do. Hex is read in either case and
    written in lower case.
  license:
    name: Apache-2.0
servers:
  - url: "{apiRoot}/corekeep-amf/v1"
    variables:
      apiRoot:
        default: http://127.0.0.1:7777
security:
  - {}
  - accessToken: []

paths:
  /tickets:
    post:
      operationId: createTicket
      summary: Invite an AUSF enclave to send one KSEAF
      description: |
        Send the ticket as `corekeepTicket` with the phone's answer, to `5g-aka-confirmation` or
        `eap-session`. On success the AUSF answers with `corekeepSealedKseaf` in place of KSEAF.
        A ticket is good once, and only for the run of the enclave that issued it.
      responses:
        "200":
          description: A ticket.
          content:
            application/json:
              schema:
                type: object
                required: [ticket]
                additionalProperties: false
                properties:
                  ticket: { type: string, format: byte }
        "401": { $ref: "#/components/responses/BadToken" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /security-contexts:
    post:
      operationId: createSecurityContext
      summary: Derive KAMF, and keep it under a handle
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                supi: { $ref: "#/components/schemas/Supi" }
                kseaf: { $ref: "#/components/schemas/Key256" }
                sealedKseaf:
                  description: The AUSF's `corekeepSealedKseaf`. It carries the SUPI, and opens once.
                  type: string
                  format: byte
                abba:
                  description: The ABBA parameter that the phone is sent (TS 33.501 A.7.1).
                  type: string
                  pattern: "^([0-9A-Fa-f]{2}){2,255}$"
                  default: "0000"
              oneOf:
                - required: [supi, kseaf]
                - required: [sealedKseaf]
      responses:
        "201":
          description: The context.
          headers:
            Location:
              description: Its absolute URL.
              required: true
              schema: { type: string }
          content:
            application/json:
              schema:
                type: object
                required: [handle, supi]
                additionalProperties: false
                properties:
                  handle: { $ref: "#/components/schemas/Handle" }
                  supi: { $ref: "#/components/schemas/Supi" }
        "400": { $ref: "#/components/responses/BadRequest" }
        "401": { $ref: "#/components/responses/BadToken" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "413": { $ref: "#/components/responses/TooLarge" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /security-contexts/{handle}:
    parameters:
      - $ref: "#/components/parameters/Handle"
    delete:
      operationId: deleteSecurityContext
      summary: Forget a KAMF
      responses:
        "204":
          description: It is forgotten.
        "401": { $ref: "#/components/responses/BadToken" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/UnknownHandle" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /security-contexts/{handle}/nas-keys:
    parameters:
      - $ref: "#/components/parameters/Handle"
    post:
      operationId: deriveNasKeys
      summary: Derive KNASenc and KNASint (TS 33.501 A.8)
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [cipheringAlgorithm, integrityAlgorithm]
              properties:
                cipheringAlgorithm: { $ref: "#/components/schemas/Algorithm" }
                integrityAlgorithm: { $ref: "#/components/schemas/Algorithm" }
      responses:
        "200":
          description: The keys.
          content:
            application/json:
              schema:
                type: object
                required: [kNasEnc, kNasInt]
                additionalProperties: false
                properties:
                  kNasEnc: { $ref: "#/components/schemas/Key128" }
                  kNasInt: { $ref: "#/components/schemas/Key128" }
        "400": { $ref: "#/components/responses/BadRequest" }
        "401": { $ref: "#/components/responses/BadToken" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/UnknownHandle" }
        "413": { $ref: "#/components/responses/TooLarge" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /security-contexts/{handle}/kgnb:
    parameters:
      - $ref: "#/components/parameters/Handle"
    post:
      operationId: deriveKgnb
      summary: Derive KgNB, or KN3IWF for non-3GPP access (TS 33.501 A.9)
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [uplinkNasCount]
              properties:
                uplinkNasCount: { type: integer, minimum: 0, maximum: 16777215 }
                accessType:
                  type: string
                  enum: [3GPP_ACCESS, NON_3GPP_ACCESS]
                  default: 3GPP_ACCESS
      responses:
        "200":
          description: The key.
          content:
            application/json:
              schema:
                type: object
                required: [kgnb]
                additionalProperties: false
                properties:
                  kgnb: { $ref: "#/components/schemas/Key256" }
        "400": { $ref: "#/components/responses/BadRequest" }
        "401": { $ref: "#/components/responses/BadToken" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/UnknownHandle" }
        "413": { $ref: "#/components/responses/TooLarge" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /security-contexts/{handle}/nh:
    parameters:
      - $ref: "#/components/parameters/Handle"
    post:
      operationId: deriveNextHop
      summary: Derive the next NH (TS 33.501 A.10)
      description: "`syncInput` is KgNB for the first NH, and the previous NH after that."
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [syncInput]
              properties:
                syncInput: { $ref: "#/components/schemas/Key256" }
      responses:
        "200":
          description: The key.
          content:
            application/json:
              schema:
                type: object
                required: [nh]
                additionalProperties: false
                properties:
                  nh: { $ref: "#/components/schemas/Key256" }
        "400": { $ref: "#/components/responses/BadRequest" }
        "401": { $ref: "#/components/responses/BadToken" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/UnknownHandle" }
        "413": { $ref: "#/components/responses/TooLarge" }
        "503": { $ref: "#/components/responses/Unavailable" }

components:
  securitySchemes:
    accessToken:
      description: Needed when `oauth2.nrf_key` is set. No NRF knows this API, so the scope is `nausf-auth`.
      type: http
      scheme: bearer
      bearerFormat: JWT

  parameters:
    Handle:
      name: handle
      in: path
      required: true
      schema: { $ref: "#/components/schemas/Handle" }

  schemas:
    Handle:
      description: |
        Whoever holds it can derive the phone's keys. It lasts until it is deleted, goes unused for
        `limits.handle_seconds`, or the network-facing process restarts.
      type: string
      pattern: "^[0-9a-f]{32}$"
    Supi: { type: string, pattern: "^(imsi-[0-9]{5,15}|nai-.+)$" }
    Key128: { type: string, pattern: "^[0-9A-Fa-f]{32}$" }
    Key256: { type: string, pattern: "^[0-9A-Fa-f]{64}$" }
    Algorithm:
      description: The number in the algorithm's name, such as 2 for 128-NEA2 or 128-NIA2.
      type: integer
      minimum: 0
      maximum: 15
    ProblemDetails:
      description: As in TS 29.571.
      type: object
      required: [status, title, cause, detail]
      properties:
        status: { type: integer }
        title: { type: string }
        cause: { type: string }
        detail: { type: string }

  responses:
    BadRequest:
      description: "`INVALID_MSG_FORMAT`, `MANDATORY_IE_MISSING` or `MANDATORY_IE_INCORRECT`."
      content: &problem
        application/problem+json:
          schema: { $ref: "#/components/schemas/ProblemDetails" }
    BadToken:
      description: "`ACCESS_TOKEN_MISSING`, `ACCESS_TOKEN_EXPIRED` or `ACCESS_TOKEN_INVALID`."
      content: *problem
    Forbidden:
      description: |
        `INSUFFICIENT_SCOPE`, or `AUTHENTICATION_REJECTED` for a sealed KSEAF that was altered, has been
        used, or is not from this owner's AUSF enclave.
      content: *problem
    UnknownHandle:
      description: "`CONTEXT_NOT_FOUND`. Authenticate the phone again."
      content: *problem
    TooLarge:
      description: "`PAYLOAD_TOO_LARGE`. The body is over `limits.body_bytes`."
      content: *problem
    Unavailable:
      description: "`NF_CONGESTION` at a limit, or `SYSTEM_FAILURE` while the enclave restarts."
      headers:
        Retry-After:
          required: true
          schema: { type: integer }
      content: *problem
