package faults

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/leasehold-dev/leasehold/internal/testing/faults/judge"
	"github.com/leasehold-dev/leasehold/lease"
	"github.com/leasehold-dev/leasehold/verify"
)

// site is the directory that all of a run's processes share.
type site string

func (s site) path(name string) string { return filepath.Join(string(s), name) }

// The files of a site.
const (
	workFile    = "work.txt"
	callsFile   = "calls.jsonl"
	receiptKey  = "receipt.key"
	witnessKey  = "witness.key"
	workersDir  = "workers"
	tasksFile   = "tasks.txt"
	sealKey     = "seal.key"
	tokenFile   = "github.token"
	launchedDir = "launched"
	devicesDir  = "devices"
)

// open is for appending. Each line is one write, so lines from many processes keep their true order.
func (s site) open(name string) *os.File {
	file, err := os.OpenFile(s.path(name), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	must(err)
	return file
}

func (s site) key(name string) verify.PrivateKey {
	key, err := verify.ReadPrivateKey(s.path(name))
	must(err)
	return key
}

// evidenceSigner signs that workers are gone.
type evidenceSigner struct{ receipt, witness verify.PrivateKey }

func (s site) evidenceSigner() evidenceSigner {
	return evidenceSigner{s.key(receiptKey), s.key(witnessKey)}
}

func (n evidenceSigner) evidence(info lease.Info) lease.Evidence {
	receipt, err := verify.SignReceipt(context.Background(), n.receipt, verify.ReceiptFor(info, "worker", time.Now()))
	must(err)
	proof, err := verify.SignWorkerProof(context.Background(), n.witness, verify.WorkerProofFor(info, "worker", time.Now()))
	must(err)
	return lease.Evidence{Receipt: receipt, WorkerProof: proof}
}

// workLine lacks only the process. readWork parses it.
func workLine(info lease.Info) string {
	return fmt.Sprint(info.Pool, " ", info.ID, " ", *info.Slot, " ", *info.Generation, " ", info.Fence)
}

// workerScript outlives its holder. It runs until it is told to stop, or its site is gone, or for two minutes.
const workerScript = `n=0
while [ -e "$1" ] && [ ! -e "$1.stop" ] && [ $((n += 1)) -le 1200 ]; do echo "$2 $$" >>"$3"; sleep 0.1; done`

// lockWorker takes the lock that a lease's worker holds for as long as it lives.
func (s site) lockWorker(id lease.ID) *os.File {
	file := s.open(filepath.Join(workersDir, string(id)))
	for syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil {
		time.Sleep(20 * time.Millisecond)
	}
	return file
}

func (s site) launchWorker(info lease.Info) {
	lock := s.lockWorker(info.ID)
	defer lock.Close()
	cmd := exec.Command("sh", "-c", workerScript, "worker", lock.Name(), workLine(info), s.path(workFile))
	cmd.ExtraFiles = []*os.File{lock}
	must(cmd.Start())
	go func() { _ = cmd.Wait() }()
}

// stopWorker returns once the worker is gone, and one that is launched later would do nothing.
func (s site) stopWorker(id lease.ID) {
	must(s.open(filepath.Join(workersDir, string(id)+".stop")).Close())
	must(s.lockWorker(id).Close())
}

// holderRole is a controller that holds one lease after another, through [lease.Acquire].
type holderRole struct {
	Site    site
	Servers []string
	Pool    lease.PoolName
	Number  int
}

// latestFile names the holder that was granted a pool's slot last, so that faults can be aimed at it.
func latestFile(pool lease.PoolName) string { return string(pool) + ".latest" }

func (h holderRole) run() {
	ctx, calls, work, evidenceSigner := context.Background(), h.Site.open(callsFile), h.Site.open(workFile), h.Site.evidenceSigner()
	d := newDesk(h.Servers, h.Number, func(op judge.Op) { must(json.NewEncoder(calls).Encode(op)) })
	for {
		held, err := lease.Acquire(ctx, d, lease.Request{Pool: h.Pool, Tenant: "holders", Job: fmt.Sprint(h.Number, "-", int64(now()))})
		if err != nil {
			time.Sleep(100 * time.Millisecond)
			continue
		}
		must(os.WriteFile(h.Site.path(latestFile(h.Pool)), []byte(strconv.Itoa(h.Number)), 0o600))
		// An ending that fails is left to expiry, or to whoever recovers the lease.
		info := held.Info()
		if info.Reopen == lease.ReopenProof {
			h.Site.launchWorker(info)
			time.Sleep(400 * time.Millisecond)
			h.Site.stopWorker(info.ID)
			_ = held.Retire(ctx, evidenceSigner.evidence(info))
		} else {
			writeFenced(held, work)
			_ = held.Release(ctx)
		}
	}
}

// writeFenced checks its lease some time before each write, as real work does. So a pause makes a write stale.
func writeFenced(held *lease.Held, resource *os.File) {
	for n := 0; n < 16 && held.Context().Err() == nil; n++ {
		time.Sleep(50 * time.Millisecond)
		fmt.Fprintln(resource, workLine(held.Info()), os.Getpid())
	}
}
