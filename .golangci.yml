version: "2"

run:
  build-tags: [real]
  allow-serial-runners: true

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - durationcheck
    - errname
    - errorlint
    - exhaustive
    - fatcontext
    - funlen
    - gocheckcompilerdirectives
    - gocognit
    - gocritic
    - godox
    - gosec
    - intrange
    - lll
    - makezero
    - misspell
    - modernize
    - nilerr
    - nilnesserr
    - noctx
    - nolintlint
    - reassign
    - revive
    - sloglint
    - thelper
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    exhaustive:
      default-signifies-exhaustive: true
    funlen:
      lines: 80
      statements: -1
    gocognit:
      min-complexity: 30
    gosec:
      excludes:
        - G104 # errcheck covers unchecked errors.
        - G115 # Kafka's protocol mixes integer widths at every turn.
        - G404 # Jitter and simulations want seeded randomness, not secrecy.
    lll:
      line-length: 140
      tab-width: 4
    nolintlint:
      require-explanation: true
      require-specific: true
    thelper:
      # Scenario tables hold functions that take a t and are not helpers.
      test: { begin: false }
      tb: { name: false }
  exclusions:
    presets: [std-error-handling]
    rules:
      # Tests run programs and read files that they chose themselves.
      - path: (_test\.go$|^internal/testkit/)
        linters: [gosec]
      # A table of cases is long without being complex.
      - path: _test\.go$
        linters: [funlen]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/headway/headway]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
