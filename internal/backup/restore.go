package backup

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"go.etcd.io/etcd/etcdutl/v3/snapshot"
	"go.etcd.io/etcd/server/v3/storage/datadir"
	"go.uber.org/zap"

	"github.com/leasehold-dev/leasehold/internal/embedded"
	"github.com/leasehold-dev/leasehold/lease"
)

const (
	// revisionsPerMillisecond is more than any etcd sustains.
	revisionsPerMillisecond = 100
	// maxRevision leaves fences exact in every JSON reader, with room to grow.
	maxRevision = 1 << 52
)

// epoch is before any store was made.
var epoch = time.Date(2025, time.January, 1, 0, 0, 0, 0, time.UTC)

// Options are the settings of a restore.
type Options struct {
	// By is named in the events.
	By  lease.Actor
	Now time.Time
	// Above is a fence that the new ones must exceed, for when clocks cannot be trusted.
	Above lease.Fence
}

// Restored is what a restore made.
type Restored struct {
	From Snapshot `json:"from"`
	// Revision is below every fence that the restored store will issue.
	Revision int64 `json:"revision"`
	// Frozen is every pool.
	Frozen []lease.PoolName `json:"frozen"`
}

// revision comes from the clock. A fixed step from the snapshot would issue the same fences again
// when one snapshot is restored twice, or an older one after a newer.
func (o Options) revision(from Snapshot) (int64, error) {
	if o.Above < 0 || o.Above >= maxRevision {
		return 0, lease.Invalid("the fence to exceed must be between 0 and %d", maxRevision-1)
	}
	revision := max(o.Now.Sub(epoch).Milliseconds()*revisionsPerMillisecond, int64(o.Above)+1)
	if revision <= from.Revision || revision > maxRevision {
		return 0, lease.Invalid("the clock says %s, which does not fit the snapshot's revision %d; set the clock, or name a fence above any that was issued",
			o.Now.UTC().Format(time.RFC3339), from.Revision)
	}
	return revision, nil
}

// Restore makes a data directory for serve, which must hold no store yet.
func Restore(ctx context.Context, path, dataDir string, o Options) (Restored, error) {
	from, err := Verify(path)
	if err != nil {
		return Restored{}, err
	}
	layout := embedded.Layout{DataDir: dataDir}
	unlock, err := layout.Lock()
	if err != nil {
		return Restored{}, err
	}
	defer unlock()
	if err := checkAbsent(layout.MemberDir()); err != nil {
		return Restored{}, err
	}
	var restored Restored
	_, err = layout.Install(func(dir string) (err error) {
		var loginNeeded bool
		if restored, loginNeeded, err = stage(ctx, from, dir, o); err == nil && loginNeeded {
			return fmt.Errorf("%w %s: it is of an etcd with authentication on, which an embedded etcd cannot serve", ErrBadSnapshot, path)
		}
		return err
	})
	if err != nil {
		return Restored{}, err
	}
	return restored, nil
}

// Prepare writes a second snapshot, raised and frozen already, from which etcdutl can restore each
// member of an external cluster.
func Prepare(ctx context.Context, path, out string, o Options) (Restored, error) {
	from, err := Verify(path)
	if err != nil {
		return Restored{}, err
	}
	if err := checkAbsent(out); err != nil {
		return Restored{}, err
	}
	staging, err := os.MkdirTemp(filepath.Dir(out), ".leasehold-restoring-*")
	if err != nil {
		return Restored{}, err
	}
	defer func() { _ = os.RemoveAll(staging) }()
	restored, _, err := stage(ctx, from, staging, o)
	if err != nil {
		return Restored{}, err
	}
	_, err = publish(out, false, func(w io.Writer) error { return copyWithChecksum(w, datadir.ToBackendFileName(staging)) })
	return restored, err
}

func copyWithChecksum(w io.Writer, path string) error {
	db, err := os.Open(path)
	if err != nil {
		return err
	}
	defer db.Close()
	hash := sha256.New()
	if _, err := io.Copy(io.MultiWriter(w, hash), db); err != nil {
		return err
	}
	_, err = w.Write(hash.Sum(nil))
	return err
}

// stage makes etcd's data directory. Marking its history compacted makes every old watcher list again.
func stage(ctx context.Context, from Snapshot, dir string, o Options) (restored Restored, loginNeeded bool, err error) {
	revision, err := o.revision(from)
	if err != nil {
		return Restored{}, false, err
	}
	defer func() {
		// etcd panics on many kinds of damaged file.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w %s: %v", ErrBadSnapshot, from.Path, cause)
		}
	}()
	err = snapshot.NewV3(zap.NewNop()).Restore(snapshot.RestoreConfig{
		SnapshotPath: from.Path, OutputDataDir: dir, Name: embedded.MemberName, PeerURLs: []string{embedded.PeerURL},
		InitialCluster: embedded.InitialCluster, InitialClusterToken: embedded.ClusterToken,
		RevisionBump: uint64(revision - from.Revision), MarkCompacted: true,
	})
	if err != nil {
		return Restored{}, false, fmt.Errorf("restore %s: %w", from.Path, err)
	}
	db := openOffline(datadir.ToBackendFileName(dir))
	defer func() {
		if closing := db.close(); err == nil {
			err = closing
		}
	}()
	restored = Restored{From: from, Revision: revision}
	restored.Frozen, err = freezeEveryPool(ctx, db, restored, o)
	return restored, db.loginNeeded(), err
}
