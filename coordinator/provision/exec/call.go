package exec

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"syscall"
	"time"

	"github.com/leasehold-dev/leasehold/coordinator/provision"
	"github.com/leasehold-dev/leasehold/coordinator/provision/internal/environ"
)

const (
	maxReplyBytes  = 32 << 20
	maxStderrBytes = 4 << 10
	// pipeDelay is how long output is awaited after the program exited, in case a worker kept its pipes.
	pipeDelay = 2 * time.Second
)

// ask returns a reply that passed check, or else an empty one and a scrubbed error.
func (p *Provisioner) ask(ctx context.Context, req request, check func(reply) error) (reply, error) {
	req.Version, req.Region = protocolVersion, p.region
	answer, err := p.exchange(ctx, req, check)
	if err == nil {
		return answer, nil
	}
	var secrets provision.Secrets
	if req.Launch != nil {
		secrets = req.Launch.Secrets
	}
	return reply{}, secrets.Scrub(fmt.Errorf("exec %s: %w", req.Op, err))
}

func (p *Provisioner) exchange(ctx context.Context, req request, check func(reply) error) (reply, error) {
	output, err := p.run(ctx, req)
	if err != nil {
		return reply{}, err
	}
	var answer reply
	if err := json.Unmarshal(output, &answer); err != nil {
		return reply{}, fmt.Errorf("the reply is not one JSON object of the right shape: %w", err)
	}
	if err := answer.failure(req.Op); err != nil {
		return reply{}, err
	}
	if err := check(answer); err != nil {
		return reply{}, fmt.Errorf("the reply is wrong: %w", err)
	}
	return answer, nil
}

func (p *Provisioner) run(parent context.Context, req request) ([]byte, error) {
	input, err := json.Marshal(req)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancelCause(parent)
	defer cancel(nil)
	stdout := &capped{limit: maxReplyBytes, overflow: func() {
		cancel(fmt.Errorf("the reply is larger than the limit of %d bytes", maxReplyBytes))
	}}
	stderr := &capped{limit: maxStderrBytes, overflow: func() {}}

	cmd := exec.CommandContext(ctx, p.command[0], p.command[1:]...)
	cmd.Env = environ.With(p.env)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(append(input, '\n')), stdout, stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = pipeDelay
	if err := cmd.Start(); err != nil {
		if req.Launch != nil {
			return nil, req.Launch.NotSent(err)
		}
		return nil, err
	}
	if err := cmd.Wait(); stdout.full || err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		err = cmp.Or(context.Cause(ctx), err)
		if len(stderr.data) > 0 {
			err = fmt.Errorf("%w: %s", err, stderr.data)
		}
		return nil, err
	}
	return stdout.data, nil
}

// capped keeps the start of a stream and discards the rest.
type capped struct {
	limit    int
	overflow func()
	data     []byte
	full     bool
}

func (c *capped) Write(data []byte) (int, error) {
	room := c.limit - len(c.data)
	c.data = append(c.data, data[:min(room, len(data))]...)
	if len(data) > room {
		c.full = true
		c.overflow()
	}
	return len(data), nil
}
