package config_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/lease"
	"github.com/leasehold-dev/leasehold/verify"
)

const keysDir = "../fixtures/keys"

func parse(text string) (config.Config, error) { return config.Parse([]byte(text), "f.yaml", keysDir) }

func mustParse(t *testing.T, text string) config.Config {
	t.Helper()
	c, err := parse(text)
	require.NoError(t, err)
	return c
}

func key(tb testing.TB, name string) verify.PublicKey {
	tb.Helper()
	k, err := verify.ReadPublicKey(filepath.Join(keysDir, name+".pub"))
	require.NoError(tb, err)
	return k
}

func samples(tb testing.TB) []string {
	tb.Helper()
	files, err := filepath.Glob("../fixtures/configs/*.yaml")
	require.NoError(tb, err)
	require.NotEmpty(tb, files)
	return files
}

func TestSamplesAreValidAndSurviveJSON(t *testing.T) {
	for _, file := range samples(t) {
		t.Run(filepath.Base(file), func(t *testing.T) {
			c, err := config.Read(file)
			require.NoError(t, err)
			require.NotEmpty(t, c.Pools)
			config.RequireStorable(t, c)
			text, err := json.MarshalIndent(c, "", "\t")
			require.NoError(t, err)
			require.Equal(t, c, mustParse(t, string(text)))
		})
	}
}

const clean = `mode: saas
retention: 48h
pools:
  - name: ci
    slots: 1000
    reopen: proof
    ttl: 90s
    receipt_keys: [receipt.pub]
    witness_keys: [witness.pub]
identities:
  - {name: ops, token_sha256: HASH, grants: [read]}
`

func TestFilesAsPeopleSaveThem(t *testing.T) {
	hash, receipt := lease.DigestOf([]byte("token")), key(t, "receipt")
	want := config.Config{
		Mode: config.SaaS, Retention: lease.Duration(48 * time.Hour),
		Pools: []config.Pool{{
			Name: "ci", Slots: 1000, TTL: lease.Duration(90 * time.Second),
			ReceiptKeys: []verify.PublicKey{receipt}, WitnessKeys: []verify.PublicKey{key(t, "witness")},
		}},
		Identities: []config.Identity{{Name: "ops", TokenSHA256: hash, Grants: []config.Grant{config.GrantRead}}},
	}.WithDefaults()
	base := strings.Replace(clean, "HASH", string(hash), 1)
	with := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(base) }
	utf16 := func(order unicode.Endianness) string {
		text, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(with("\n", "\r\n"))
		require.NoError(t, err)
		return text
	}
	der, _ := receipt.MarshalText()
	indented := strings.ReplaceAll("\n"+string(receipt.PEM()), "\n", "\n        ")
	asJSON, _ := json.MarshalIndent(want, "", "\t")

	for name, text := range map[string]string{
		"clean":            base,
		"byte-order mark":  "\ufeff" + base,
		"CRLF":             with("\n", "\r\n"),
		"UTF-16 LE":        utf16(unicode.LittleEndian),
		"UTF-16 BE":        utf16(unicode.BigEndian),
		"no last newline":  strings.TrimSpace(base),
		"document markers": "%YAML 1.2\n---\n" + base + "...\n",
		"empty documents":  "# head\n---\n" + base + "---\n# nothing\n",
		"comments":         with("\n", " # it's [noted]\n# slots: 3\n"),
		"no-break spaces":  with(": saas", ":\u00a0saas", "    ", "\u00a0\u00a0\u00a0\u00a0"),
		"quoted number":    with("1000", `" 1000"`),
		"underscores":      with("1000", "1_000"),
		"fraction of 0":    with("1000", "1000.0"),
		"exponent":         with("1000", "1e3"),
		"standard tag":     with("1000", "!!int 1000"),
		"letter case":      with("saas", "SaaS", "proof", "PROOF", "read", "Read", "90s", "90S", string(hash), strings.ToUpper(string(hash))),
		"durations":        with("48h", "1d 24h", "90s", "1m 30s"),
		"one for a list":   with("[receipt.pub]", "receipt.pub", "[read]", "read"),
		"null and blank":   base + "platform: null\nquotas:\nreadiness: ~\n",
		"merge key":        with("    slots: 1000\n", "    <<: [{slots: 1000, ttl: 5s}, {slots: 7}]\n"),
		"inline PEM":       with("[receipt.pub]", "\n      - |"+indented),
		"folded PEM":       with("[receipt.pub]", "\n      - >"+indented),
		"base64 DER":       with("receipt.pub", string(der)),
		"JSON with tabs":   string(asJSON),
		"JSON comments":    "// head\n/* more\n */" + strings.ReplaceAll(string(asJSON), ",\n", ", // \"note\n"),
	} {
		t.Run(name, func(t *testing.T) { require.Equal(t, want, mustParse(t, text)) })
	}
}

func TestTextIsKeptAsWritten(t *testing.T) {
	c := mustParse(t, `
pools:
  - name: 007
    slots: 0
    owner: no
    receipt_keys: &keys [receipt.pub]
    signer: {key_file: k}
    launch: {job_timeout: 0}
    provisioners:
      - type: exec
        command: [sleep, 1.10, 0x10, null, "", " a // b "]
        env: {A: true, B: 1e3, C: , 5: "\u00e9\ud83d\ude00"}
  - {name: 1e3, slots: 02, receipt_keys: *keys, witness_keys: witness.pub}
readiness: {launch_path: {by: ops, date: 2026-01-02}}
`)
	pool := c.Pools[0]
	assert.EqualValues(t, "007", pool.Name)
	assert.Equal(t, "no", pool.Owner)
	assert.Equal(t, []string{"sleep", "1.10", "0x10", "null", "", " a // b "}, pool.Provisioners[0].Command)
	assert.Equal(t, map[string]string{"A": "true", "B": "1e3", "C": "", "5": "é😀"}, pool.Provisioners[0].Env)
	assert.EqualValues(t, "1e3", c.Pools[1].Name)
	assert.Equal(t, pool.ReceiptKeys, c.Pools[1].ReceiptKeys)
	assert.Equal(t, "2026-01-02", c.Readiness.LaunchPath.Date)

	c = mustParse(t, `{"pools": [], "readiness": {"runbook": "https://a/b // c /* d */", alerts: https://e/f}}`)
	assert.Equal(t, config.Readiness{Runbook: "https://a/b // c /* d */", Alerts: "https://e/f"}, c.Readiness)
}

func TestPathsAreRelativeToTheFile(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dir, "etc"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "r.pub"), key(t, "receipt").PEM(), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "etc", "f.yaml"), []byte(`
pools:
  - name: ci
    slots: 1
    receipt_keys: [../r.pub]
    signer: {key_file: r.key}
    secrets_dir: /run/secrets
    provisioners:
      - {type: process, command: [./job, ./argument], dir: work}
      - {type: exec, command: [../cloud]}
      - {type: exec, name: path, command: [make]}
`), 0o600))
	t.Chdir(dir)
	c, err := config.Read("etc/f.yaml")
	require.NoError(t, err)
	pool := c.Pools[0]
	assert.Equal(t, dir+"/etc/r.key", pool.Signer.KeyFile)
	assert.Equal(t, "/run/secrets", pool.SecretsDir)
	assert.Equal(t, dir+"/etc/work", pool.Provisioners[0].Dir)
	assert.Equal(t, []string{dir + "/etc/job", "./argument"}, pool.Provisioners[0].Command)
	assert.Equal(t, []string{dir + "/cloud"}, pool.Provisioners[1].Command)
	assert.Equal(t, []string{"make"}, pool.Provisioners[2].Command)
}

func TestMessagesNameTheLineAndTheCause(t *testing.T) {
	const pool = "pools:\n  - name: ci\n    reopen: release\n"
	const full = pool + "    slots: 1\n"
	for text, want := range map[string]string{
		"":                                      "f.yaml: the file is empty",
		"# nothing\n---\n":                      "f.yaml: the file is empty",
		"- a\n":                                 "f.yaml:1: the file holds a list",
		"pools: []\nmode: \xff\n":               "f.yaml: line 2 is not UTF-8",
		"mode: saas\npools: [\n":                "f.yaml:2: this is not valid YAML or JSON",
		"pools:\n\t- name: ci\n":                "f.yaml:2: this is not valid YAML or JSON: the line is indented with a tab",
		"```yaml\npools: []\n```\n":             "f.yaml:1: this is not valid YAML or JSON: remove Markdown's ``` lines",
		"mode: saas\n":                          "f.yaml: pools is missing",
		"pools: []\n---\npools: []\n":           "f.yaml:3: a second document starts here",
		"pools: []\nmode:\n":                    "f.yaml:2: mode has no value",
		"pools: &a [*a]\n":                      "f.yaml:1: this alias has no anchor before it",
		"pools: !include a\n":                   "f.yaml:1: YAML tags are not supported",
		"pools:\n  name: ci\n":                  "f.yaml:1: pools must be a list, and is a mapping",
		"pools:\n  -\n":                         "f.yaml:2: pools[0] has no value",
		"{\"pools\": [],\n\"pools\": []}":       `f.yaml:2: the key "pools" is a duplicate of the one on line 1`,
		pool:                                    "f.yaml:2: pools[0].slots is missing",
		pool + "    slot: 1\n":                  `f.yaml:4: pools[0].slot is an unknown key: the nearest known one is "slots"`,
		pool + "    SLOTS: 1\n":                 `f.yaml:4: pools[0].SLOTS is an unknown key: the nearest known one is "slots"`,
		pool + "    slots: 010\n":               `f.yaml:4: pools[0].slots "010" could be octal or decimal`,
		pool + "    slots: 1.000\n":             `f.yaml:4: pools[0].slots "1.000" could be a fraction or thousands`,
		pool + "    slots: 1.5\n":               `f.yaml:4: pools[0].slots "1.5" is not a whole number`,
		pool + "    slots: 1e30\n":              `f.yaml:4: pools[0].slots "1e30" is out of range`,
		pool + "    slots: [1]\n":               "f.yaml:4: pools[0].slots must be a single value, and is a list",
		pool + "    slots: 100001\n":            "f.yaml:4: pools[0].slots is 100001, and must be from 0 to 100000",
		full + "    slots: 2\n":                 `f.yaml:5: the key "slots" is a duplicate of the one on line 4`,
		full + "    ttl: 30\n":                  `f.yaml:5: pools[0].ttl "30" is not a duration`,
		full + "    ttl: 0s\n":                  "f.yaml:5: pools[0].ttl cannot be 0",
		full + "    launch: {tries: 0}\n":       "f.yaml:5: pools[0].launch.tries cannot be 0",
		full + "    launch:\n      poll: -1s\n": "f.yaml:6: pools[0].launch.poll is -1s, and must be at least 1ms",
		full + "    secrets_dir: ~/s\n":         "f.yaml:5: pools[0].secrets_dir starts with ~",
		full + "    <<: 1\n":                    "f.yaml:5: << takes a mapping",
		full + "    witness_keys: [no.pub]\n":   "f.yaml:5: pools[0].witness_keys[0] cannot be used: open ",
		full + "quotas: [{tenant: \"\"}]\n":     "f.yaml:5: quotas[0].tenant has no value",
		full + "    \"\\e[2J\": 1\n":            `f.yaml:5: pools[0]."\x1b[2J" is an unknown key`,

		"readiness:\n  runbook: >-\n    a\n\n\n  alerts: \"b\n    c\"\n\n# d\npools: []\nmod: x\n": "f.yaml:11: mod is an unknown key",

		full + "    provisioners: [{type: exec, command: make test}]\n": "f.yaml:5: pools[0].provisioners[0].command must be a list of words",
	} {
		_, err := parse(text)
		var bad *config.Error
		require.ErrorAs(t, err, &bad, text)
		assert.Len(t, bad.Problems, 1, err.Error())
		assert.True(t, strings.HasPrefix(err.Error(), want), "%q gave %q", text, err)
		assert.ErrorIs(t, err, lease.ErrInvalid)
		assert.Equal(t, lease.CodeConfig, lease.CodeOf(err))
	}
}

func TestAFileThatCannotBeReadIsAnError(t *testing.T) {
	dir := t.TempDir()
	for file, want := range map[string]string{dir + "/none": "no such file", dir: "is a directory"} {
		_, err := config.Read(file)
		var bad *config.Error
		require.ErrorAs(t, err, &bad)
		assert.ErrorContains(t, err, file+": "+want)
	}
}

func TestMessagesQuoteNoSecret(t *testing.T) {
	private, err := verify.GenerateKey(verify.EdDSA)
	require.NoError(t, err)
	secret := strings.Split(string(private.PEM()), "\n")[1]
	const pool = "pools: [{name: a, slots: 1, receipt_keys: receipt.pub, signer: {key_file: k}, provisioners: [{type: exec, command: a, %s}]}]"
	for _, text := range []string{
		fmt.Sprintf("pools: [{name: a, slots: 1, receipt_keys: [%q]}]", private.PEM()),
		fmt.Sprintf("pools: [{name: a, slots: 1, receipt_keys: [%s]}]", secret),
		fmt.Sprintf("pools: [{name: a, slots: 1, receipt_keys: [%s]}]", secret[:50]),
		fmt.Sprintf("pools: []\nidentities: [{name: a, grants: read, token_sha256: %s}]", secret),
		fmt.Sprintf("pools: []\nidentities: [{name: a, grants: read, token_sha256:%s}]", secret),
		fmt.Sprintf("pools: []\nidentities: [{name: a, grants: read, token_sha256: \"%s}]", secret),
		fmt.Sprintf(pool, "env: [A="+secret+"]"),
		fmt.Sprintf(pool, "env: {A="+secret+"}"),
		fmt.Sprintf(pool, `env: {A: "`+secret+`\0"}`),
	} {
		_, err := parse(text)
		require.Error(t, err, text)
		assert.NotContains(t, strings.ToLower(err.Error()), strings.ToLower(secret[22:30]), text)
	}
}
