package cli

import (
	"context"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/leasehold-dev/leasehold/coordinator/client"
	"github.com/leasehold-dev/leasehold/internal/cli/render"
	"github.com/leasehold-dev/leasehold/internal/util/enum"
	"github.com/leasehold-dev/leasehold/internal/util/environ"
	"github.com/leasehold-dev/leasehold/lease"
)

func newResourcesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "resources [disable|enable RESOURCE]",
		Short: "List the named resources, or disable or enable one",
		Long: `List the resources of the pools that have them, or disable or enable one. Both verbs need the manage
grant. They need --pool only if several pools have a resource of that name, or without the read grant.

disable gives a resource to no new lease. Its holder keeps it, and it is cleaned after that.

enable puts a disabled or quarantined resource back to use. In a pool that cleans, it is cleaned first,
also if it was free. The command does not wait for that.`,
		Example: `  leasehold resources
  leasehold resources disable pixel-1 --note "cracked screen"
  leasehold resources enable pixel-1 --pool devices`,
		Args:      argsNamed("[VERB]", "[RESOURCE]"),
		ValidArgs: []string{"disable", "enable"},
	}
	pool := (*lease.PoolName)(cmd.Flags().String("pool", "", "`name` of the pool"))
	note := cmd.Flags().String("note", "", "`text` that says why, for other operators")
	server, output := addServerFlags(cmd), addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) == 0 && *note != "":
			return usagef("--note goes with disable or enable")
		case len(args) == 0:
			all, err := query(cmd, server, func(ctx context.Context, api *client.Client) ([]lease.ResourceInfo, error) {
				return listResources(ctx, api, *pool)
			})
			if err != nil {
				return err
			}
			return printResult(cmd, *output, lease.ResourcePage{Resources: all}, func(p *render.Page, _ lease.ResourcePage) { render.Resources(p, all) })
		case !slices.Contains(cmd.ValidArgs, args[0]):
			return usagef("%.64q is not one of %s", args[0], enum.List(cmd.ValidArgs))
		case len(args) == 1:
			return usagef("RESOURCE is missing")
		}
		name, change := lease.ResourceName(args[1]), (*client.Client).EnableResource
		if args[0] == "disable" {
			change = (*client.Client).DisableResource
		}
		info, err := query(cmd, server, func(ctx context.Context, api *client.Client) (lease.ResourceInfo, error) {
			in, err := poolOfResource(ctx, api, *pool, name)
			if err != nil {
				return lease.ResourceInfo{}, err
			}
			return change(api, ctx, in, name, *note)
		})
		if err != nil {
			return err
		}
		return printResult(cmd, *output, info, func(p *render.Page, info lease.ResourceInfo) { render.Resources(p, []lease.ResourceInfo{info}) })
	}
	return cmd
}

// listResources returns the resources of a pool, or of all pools if none is named.
func listResources(ctx context.Context, api *client.Client, only lease.PoolName) ([]lease.ResourceInfo, error) {
	names := []lease.PoolName{only}
	if only == "" {
		pools, err := api.Pools(ctx)
		if err != nil {
			return nil, err
		}
		names = nil
		for _, pool := range pools {
			// A pool that has lost its last resource looks like any other that drains.
			if pool.Resources != nil || (pool.Slots == 0 && pool.Held > 0) {
				names = append(names, pool.Name)
			}
		}
	}
	all := []lease.ResourceInfo{}
	for _, pool := range names {
		for after, more := lease.ResourceName(""), true; more; more = after != "" {
			page, err := api.Resources(ctx, pool, after)
			if err != nil {
				return nil, err
			}
			all, after = append(all, page.Resources...), page.Next
		}
	}
	return all, nil
}

// poolOfResource returns the pool that was named, or else the only one that has a resource.
func poolOfResource(ctx context.Context, api *client.Client, named lease.PoolName, name lease.ResourceName) (lease.PoolName, error) {
	if named != "" {
		return named, nil
	}
	all, err := listResources(ctx, api, "")
	if lease.ReasonOf(err) == lease.ReasonNoGrant {
		return "", withAdvice(err, "Name the resource's pool with --pool.")
	} else if err != nil {
		return "", err
	}
	var found []lease.PoolName
	for _, r := range all {
		if r.Name == name {
			found = append(found, r.Pool)
		}
	}
	return onlyPool(found, "resource", string(name))
}

// resourcesFor returns the resources that a waiter could be given.
func resourcesFor(ctx context.Context, api *client.Client, waiter lease.Info) ([]lease.ResourceInfo, error) {
	all, err := listResources(ctx, api, waiter.Pool)
	return slices.DeleteFunc(all, func(r lease.ResourceInfo) bool {
		return r.Removed || !emptyOr(waiter.AskedResource, r.Name) || !waiter.Labels.Match(r.Labels)
	}), err
}

// resourceVariables returns the variables that tell a command of its lease's resource, if that has one. Those of an
// enclosing lease's resource are emptied, or the command would see the data of two.
func resourceVariables(prefix string, resource *lease.Resource) (variables []string) {
	if resource == nil {
		return nil
	}
	env := map[string]string{}
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if strings.HasPrefix(name, prefix+"RESOURCE_") {
			env[name] = ""
		}
	}
	maps.Copy(env, environ.OfResource(prefix, *resource))
	for _, name := range slices.Sorted(maps.Keys(env)) {
		variables = append(variables, name+"="+env[name])
	}
	return variables
}
