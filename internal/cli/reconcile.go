package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/leasehold-dev/leasehold/internal/cli/render"
	"github.com/leasehold-dev/leasehold/lease"
	"github.com/leasehold-dev/leasehold/operator"
)

// attestationPlaceholder is the value of --attest in the commands that a report suggests. reconcile refuses
// it, so that the user has to replace it.
const attestationPlaceholder = "HOW YOU KNOW"

type reconcileFlags struct {
	options                  operator.ReconcileOptions
	all                      bool
	leases, receipts, proofs []string
	approver                 approverFlags
	output                   *format
	etcd                     *etcdFlags
}

func newReconcileCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reconcile POOL|--all",
		Short: "Account for a pool's uncertain slots, drift and orphans",
		Long: `Report on every uncertain slot, drifted key and orphan of a pool, and store the report. It is the
first step back from a freeze, and also clears a lapsed lease of an open pool.

It repairs the drift that the ledger can account for, and retires each failed or lapsed lease whose
provisioner shows its worker gone. Any other lease needs evidence, or your audited word. Neither
ends a lease whose worker is seen to exist. Findings that keep the pool frozen are not an error: the
report ends with the command to run next.

--all does this for every pool with a freeze of its own, and one pool's trouble stops no other. --attest
then covers all of them, or with --lease only the pools of those leases. A report that is signed and still
good is kept, with its approval. It exits with 77 unless every pool is ready to be approved or unfrozen.`,
		Example: `  leasehold reconcile ci
  leasehold reconcile ci --receipt receipt.jwt --worker-proof proof.jwt
  leasehold reconcile ci --lease "$id" --attest 'i-0abc and its volume are gone, says CloudTrail'
  leasehold reconcile ci --terminate-orphans --key keys/oncall.key
  leasehold reconcile --all`,
		Args: argsNamed("[POOL]"),
	}
	f, flags := &reconcileFlags{}, cmd.Flags()
	flags.BoolVar(&f.all, "all", false, "reconcile every frozen pool")
	flags.StringArrayVar(&f.receipts, "receipt", nil, "`file` with a signed receipt; repeat it, with --worker-proof, for each lease")
	flags.StringArrayVar(&f.proofs, "worker-proof", nil, "`file` with the signed worker proof that goes with a receipt")
	flags.StringVar(&f.options.Attestation, "attest", "", "your `word` on how you know that workers are gone; it ends each --lease, and covers what cannot be observed")
	flags.StringSliceVar(&f.leases, "lease", nil, "`id` of a lease to end on your word; may be repeated")
	flags.BoolVar(&f.options.TerminateOrphans, "terminate-orphans", false, "terminate orphans, and the workers of failed, lapsed and named leases")
	flags.BoolVar(&f.options.DryRun, "dry-run", false, "only report: clear, repair, terminate and store nothing")
	f.approver, f.output = addApproverFlags(cmd), addOutputFlag(cmd)
	f.etcd, cmd.RunE = addEtcdFlags(cmd), f.reconcile
	return cmd
}

func (f *reconcileFlags) reconcile(cmd *cobra.Command, args []string) (err error) {
	if f.all == (len(args) > 0) {
		return usagef("give either a pool or --all")
	}
	needsAttestation := len(f.leases) > 0 || cmd.Flags().Changed("attest")
	attestationMissing := needsAttestation && f.options.Attestation == ""
	if attestationMissing || f.options.Attestation == attestationPlaceholder {
		return usagef("say with --attest how you know that the worker is gone")
	}
	f.options.Attest = namesOf[lease.ID](f.leases)
	f.options.Evidence, err = f.evidence()
	if err != nil {
		return err
	}
	f.options.Key, err = f.approver.signer(cmd)
	if err != nil {
		return err
	}
	if f.options.TerminateOrphans && !f.options.DryRun {
		progressf(cmd, "terminating what is found, and waiting until it is gone")
	}
	if f.all {
		return f.reconcileAll(cmd)
	}
	report, err := operate(cmd, f.etcd, func(ctx context.Context, op *operator.Operator) (operator.Report, error) {
		return op.Reconcile(ctx, lease.PoolName(args[0]), f.options)
	})
	reason := lease.ReasonOf(err)
	if reason == lease.ReasonReceiptInvalid || reason == lease.ReasonWorkerUnproven {
		return withAdvice(err, "No lease was ended. 'leasehold sign' makes evidence that matches a lease.")
	} else if err != nil {
		return err
	}
	return printResult(cmd, *f.output, report, func(p *render.Page, report operator.Report) {
		describeReport(p, report)
		p.Gap()
		f.describeNext(p, report)
	})
}

func (f *reconcileFlags) evidence() (all []lease.Evidence, err error) {
	if len(f.receipts) != len(f.proofs) {
		return nil, usagef("give one --worker-proof for each --receipt")
	}
	for i := range f.receipts {
		evidence, err := readEvidence(f.receipts[i], f.proofs[i])
		if err != nil {
			return nil, err
		}
		all = append(all, evidence)
	}
	return all, nil
}
