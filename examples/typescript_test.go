package examples_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/internal/testing/testenv"
	"github.com/leasehold-dev/leasehold/lease"
)

const document = "../docs/reference/openapi.json"

// mistakes fails to compile unless the generated types refuse each of its marked lines.
const mistakes = `
import type { components } from "./api.js";
type Request = components["schemas"]["Request"];
export const least: Request = { pool: "ci", job: "j" };
// @ts-expect-error
export const noJob: Request = { pool: "ci" };
// @ts-expect-error
export const misspelt: Request = { pool: "ci", job: "j", with: [{ pool: "phones", label: {} }] };
// @ts-expect-error
export const noSuchClass: Request = { pool: "ci", job: "j", class: "urgent" };
`

func absolute(t *testing.T, path string) string {
	t.Helper()
	path, err := filepath.Abs(path)
	require.NoError(t, err)
	return path
}

// npmTool runs a program that npm ci has installed, in a directory, and returns its output.
func npmTool(t *testing.T, dir, name string, args ...string) string {
	t.Helper()
	testenv.Program(t, "node")
	program := absolute(t, "typescript/node_modules/.bin/"+name)
	if _, err := os.Stat(program); err != nil {
		testenv.Lacks(t, name+": run npm ci in examples/typescript")
	}
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "REDOCLY_TELEMETRY=off", "REDOCLY_SUPPRESS_UPDATE_NOTICE=true", "NO_COLOR=1")
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	return string(output)
}

// copyInto copies files, which also tells go test to run again when one of them changes.
func copyInto(t *testing.T, dir string, files ...string) {
	t.Helper()
	for _, file := range files {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(dir, filepath.Base(file)), text, 0o600))
	}
}

func TestTheDocumentPassesRedocly(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	copyInto(t, dir, document)
	output := npmTool(t, dir, "redocly", "lint", "--extends=recommended", "--format=json", "openapi.json")
	assert.Regexp(t, `"errors": 0,\s+"warnings": 0,\s+"ignored": 0`, output)
}

func TestAGeneratedTypeScriptClientRunsAJob(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	copyInto(t, dir, document, "typescript/job.ts", "typescript/package.json", "typescript/tsconfig.json")
	require.NoError(t, os.WriteFile(filepath.Join(dir, "mistakes.ts"), []byte(mistakes), 0o600))
	require.NoError(t, os.Symlink(absolute(t, "typescript/node_modules"), filepath.Join(dir, "node_modules")))
	npmTool(t, dir, "openapi-typescript", "openapi.json", "-o", "api.ts")
	npmTool(t, dir, "tsc")

	s := newSite(t)
	job := func() *client { return s.command("node", filepath.Join(dir, "dist/job.js"), "ci", "build").start() }
	release := s.fill()
	c := job()
	c.await("queued: pool_full")
	release()
	require.Zero(t, c.exitCode())
	ended := s.await(lease.StateEnded)
	assert.Equal(t, lease.Success, ended.Outcome)
	assert.True(t, strings.HasSuffix(c.output.String(), fmt.Sprintf("build runs in slot 0, with fence %d\nended: released\n", ended.Fence)))

	again := job()
	assert.Equal(t, lost, again.exitCode())
	assert.Contains(t, again.output.String(), "(replay)")
}

func TestTheLockFileNamesNoRegistry(t *testing.T) {
	t.Parallel()
	lock, err := os.ReadFile("typescript/package-lock.json")
	require.NoError(t, err)
	assert.Contains(t, string(lock), `"integrity"`)
	assert.NotContains(t, string(lock), `"resolved"`)
}
