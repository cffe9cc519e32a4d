package config

import (
	"slices"
	"time"

	"github.com/leasehold-dev/leasehold/lease"
)

// LaunchRate is how many launches a pool may send in any window of some length, over all replicas.
type LaunchRate struct {
	Launches int            `json:"launches"`
	Per      lease.Duration `json:"per"`
}

// maxRateLaunches bounds the times of launches that a replica remembers for a pool.
const maxRateLaunches = 10_000

// ec2LaunchRate is the rate at which EC2 refills an account's allowance of RunInstances calls.
var ec2LaunchRate = LaunchRate{Launches: 2, Per: lease.Duration(time.Second)}

// LaunchRate returns the pool's rate of launches, or its default. It returns false if the pool has no limit.
func (p *Pool) LaunchRate() (rate LaunchRate, limited bool) {
	switch {
	case p.Launch.Rate != LaunchRate{}:
		return p.Launch.Rate, true
	case p.usesEC2():
		return ec2LaunchRate, true
	default:
		return LaunchRate{}, false
	}
}

func (p *Pool) usesEC2() bool {
	return slices.ContainsFunc(p.Provisioners, func(v Provisioner) bool { return v.Type == EC2 })
}

func (p *problems) launchRate(at path, pool Pool) {
	rate := pool.Launch.Rate
	if rate == (LaunchRate{}) {
		return
	}
	if !pool.Provisioned() {
		p.add(at, "can be set only in a pool with provisioners")
	}
	p.number(at.key("launches"), rate.Launches, 1, maxRateLaunches)
	p.interval(at.key("per"), rate.Per)
}
