// Package runners tests CI runners from end to end: real replicas launch them through the scripts in deploy/runners, for a
// real Gitea and for a fake of GitHub's service.
package runners
