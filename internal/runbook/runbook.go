// Package runbook builds the runbook into the program.
//
// The page to edit is docs/operations/runbook.md. Go embeds only files in or below a package's own folder, and a package in
// docs would be public API. So runbook.txt is a copy of that page, which this command writes:
//
//	go test ./internal/runbook -update
package runbook

import _ "embed"

//go:embed runbook.txt
var markdown string

// Markdown returns the page that says what to do for each freeze, alert and error code.
func Markdown() string { return markdown }
