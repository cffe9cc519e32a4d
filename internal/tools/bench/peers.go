package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"

	"github.com/leasehold-dev/leasehold/internal/util/sleep"
)

func connect(e *etcd, undo *stack) (*clientv3.Client, error) {
	client, err := e.dial()
	if err == nil {
		undo.push(client.Close)
	}
	return client, err
}

// mutexes is etcd's own lock. Each client keeps one session, and the clients share the locks evenly.
func mutexes(name string, clients, locks int) contender {
	return contender{name: name, clients: clients, start: func(_ context.Context, e *etcd, undo *stack) (cycle, error) {
		client, err := connect(e, undo)
		if err != nil {
			return nil, err
		}
		sessions, all := make([]*concurrency.Session, clients), make([]*concurrency.Mutex, clients)
		undo.push(func() error {
			return spread(clients, func(i int) error {
				if sessions[i] == nil {
					return nil
				}
				return sessions[i].Close()
			})
		})
		err = spread(clients, func(i int) (err error) {
			sessions[i], err = concurrency.NewSession(client)
			if err == nil {
				all[i] = concurrency.NewMutex(sessions[i], fmt.Sprint("/mutex/", i%locks))
			}
			return err
		})
		return func(ctx context.Context, i int) error {
			if err := all[i].Lock(ctx); err != nil {
				return err
			}
			return all[i].Unlock(ctx)
		}, err
	}}
}

// textbook reads a random slot, claims it by compare-and-swap and reads it back, and reopens it in the
// same way. With a quota, each Txn also swaps a shared counter. Its loser then sleeps, for a random time whose
// bound doubles with each loss, because retrying at once would livelock.
type textbook struct {
	client       *clientv3.Client
	slots, quota int
}

const leastBackoff, mostBackoff = 10 * time.Millisecond, 2 * time.Second

type textbookSlot struct {
	Generation int    `json:"generation"`
	Holder     string `json:"holder,omitempty"`
}

const counterKey = "/textbook/counter"

func (t textbook) contender(name string, clients int) contender {
	return contender{name: name, clients: clients, starves: t.quota > 0, start: func(_ context.Context, e *etcd, undo *stack) (_ cycle, err error) {
		t.client, err = connect(e, undo)
		return t.cycle, err
	}}
}

func (t textbook) cycle(ctx context.Context, client int) error {
	for {
		key := fmt.Sprint("/textbook/slots/", rand.IntN(t.slots))
		read, err := t.client.Txn(ctx).Then(t.reads(key)...).Commit()
		if err != nil {
			return err
		}
		claimed, err := t.swap(ctx, key, read, fmt.Sprint("client-", client))
		if err != nil {
			return err
		}
		if claimed != nil {
			_, err = t.swap(ctx, key, claimed, "")
			return err
		}
	}
}

// reads applies the options to the slot alone. The counter is wanted as it is now, for the next swap.
func (t textbook) reads(key string, options ...clientv3.OpOption) []clientv3.Op {
	if t.quota == 0 {
		return []clientv3.Op{clientv3.OpGet(key, options...)}
	}
	return []clientv3.Op{clientv3.OpGet(key, options...), clientv3.OpGet(counterKey)}
}

func found(read *clientv3.TxnResponse, i int) *mvccpb.KeyValue {
	if i < len(read.Responses) {
		kvs := read.Responses[i].GetResponseRange().GetKvs()
		if len(kvs) > 0 {
			return kvs[0]
		}
	}
	return &mvccpb.KeyValue{}
}

// swap gives a slot to a holder, or reopens it, and returns its readback. It returns nil if the slot
// cannot be claimed. A failed compare brings the fresh values, which saves the retry a read.
func (t textbook) swap(ctx context.Context, key string, read *clientv3.TxnResponse, holder string) (*clientv3.TxnResponse, error) {
	for bound := leastBackoff; ; bound = min(2*bound, mostBackoff) {
		var slot textbookSlot
		stored, counter := found(read, 0), found(read, 1)
		_ = json.Unmarshal(stored.Value, &slot) // A slot that was never used is open.
		used, _ := strconv.Atoi(string(counter.Value))
		if holder == "" {
			slot.Generation, used = slot.Generation+1, used-1
		} else {
			used++
			overQuota := t.quota > 0 && used > t.quota
			if slot.Holder != "" || overQuota {
				return nil, nil
			}
		}
		slot.Holder = holder
		value, _ := json.Marshal(slot)
		compares := []clientv3.Cmp{clientv3.Compare(clientv3.ModRevision(key), "=", stored.ModRevision)}
		writes := []clientv3.Op{clientv3.OpPut(key, string(value))}
		if t.quota > 0 {
			compares = append(compares, clientv3.Compare(clientv3.ModRevision(counterKey), "=", counter.ModRevision))
			writes = append(writes, clientv3.OpPut(counterKey, strconv.Itoa(used)))
		}
		response, err := t.client.Txn(ctx).If(compares...).Then(writes...).Else(t.reads(key)...).Commit()
		if err != nil {
			return nil, err
		}
		read = response
		if response.Succeeded {
			return t.readBack(ctx, key, response.Header.Revision, value)
		}
		if t.quota > 0 {
			sleep.For(ctx, rand.N(bound))
			read, err = t.client.Txn(ctx).Then(t.reads(key)...).Commit()
			if err != nil {
				return nil, err
			}
		}
	}
}

func (t textbook) readBack(ctx context.Context, key string, revision int64, want []byte) (*clientv3.TxnResponse, error) {
	read, err := t.client.Txn(ctx).Then(t.reads(key, clientv3.WithRev(revision))...).Commit()
	if err == nil && string(found(read, 0).Value) != string(want) {
		err = errors.New("the readback differs")
	}
	return read, err
}
