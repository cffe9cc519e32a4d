// Package durable makes changes to a directory outlast a crash of the machine.
package durable

import (
	"cmp"
	"os"
	"path/filepath"
)

// SyncDir puts on disk which names a directory has. Syncing a file does not do that for its name.
func SyncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return cmp.Or(dir.Sync(), dir.Close())
}

// Rename is [os.Rename], and returns once the new name is on disk.
func Rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(to))
}
