version: "2"

run:
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - bidichk
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - misspell
    - nolintlint
    - revive
    - usestdlibvars
    - wastedassign
  settings:
    # Imports between the groups of restore/internal go one way. docs/architecture.md draws them.
    depguard:
      rules:
        diag:
          files: ["**/restore/internal/diag/**", "!$test"]
          list-mode: lax
          deny: &internal [{pkg: github.com/pgrush/pgrush/restore/internal/, desc: "see the groups in docs/architecture.md"}]
          allow: [&diag github.com/pgrush/pgrush/restore/internal/diag]
        sql:
          files: ["**/restore/internal/sql/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow: [*diag, &sql github.com/pgrush/pgrush/restore/internal/sql]
        decode:
          files: ["**/restore/internal/decode/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow: [*diag, &decode github.com/pgrush/pgrush/restore/internal/decode]
        page:
          files: ["**/restore/internal/page/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow: [*sql, &page github.com/pgrush/pgrush/restore/internal/page]
        dump:
          files: ["**/restore/internal/dump/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow: [*diag, *sql, *page, &dump github.com/pgrush/pgrush/restore/internal/dump]
        source:
          files: ["**/restore/internal/source/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow: [*diag, *sql, *decode, *dump, &source github.com/pgrush/pgrush/restore/internal/source]
        plan:
          files: ["**/restore/internal/plan/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow: [*diag, *sql, *dump, &plan github.com/pgrush/pgrush/restore/internal/plan]
        server:
          files: ["**/restore/internal/server/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow: [*diag, *sql, *dump, *plan, &server github.com/pgrush/pgrush/restore/internal/server]
        preflight:
          files: ["**/restore/internal/preflight/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow: [*diag, *sql, *dump, *plan, &preflight github.com/pgrush/pgrush/restore/internal/preflight]
        run:
          files: ["**/restore/internal/run/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow: [*diag, *sql, *page, *dump, *source, *plan, *server, *preflight, &run github.com/pgrush/pgrush/restore/internal/run]
        output:
          files: ["**/restore/internal/output/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow: [*diag, *sql, *dump, *source, *plan, *server, *preflight, *run, &output github.com/pgrush/pgrush/restore/internal/output]
    errcheck:
      # A failed message has nowhere to be reported; buffered writers fail again at Flush.
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    errorlint:
      errorf: false
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    rules:
      # Only the public packages must document every exported name.
      - path: (^cmd|internal)/
        linters: [revive]
        text: "^exported:"

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
