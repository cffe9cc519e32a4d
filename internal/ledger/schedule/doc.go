// Package schedule decides who gets capacity: whether a request fits its quotas, which waiter is
// granted next, and on which worker.
//
// A [Board] has no clock, does no I/O and draws no random numbers. Each answer is a function of the
// config and of the waiters, holders and workers that are on the board now, never of the order in
// which they came. So replicas that mirror one ledger agree, and a change is undone by its inverse.
//
// Configure, CompleteSpending and the Set, Advance, Add, Put and Remove methods need exclusive access. The others only
// read, and may run at the same time as each other.
//
// # Fitting
//
// A [Demand] is what one lease asks for: a slot of a pool, and a number of units. It is a waiter until
// it is granted, and a holder from then on. A demand fits if its pool is open and has a free slot, each
// of its quotas has room for its units, and, in a pool that places leases on workers, some worker can
// take it. A quota without that room is short. [Board.Decide] admits a new request that fits, and
// otherwise says whether it waits or is refused (decide.go, fit.go).
//
// # Quotas
//
// A quota is a selector and limits (selector.go). The selectors that have the same fields and pools form a level
// (level.go). Within a level the config's closest entry applies, and a demand has to fit its quota at every level
// that covers its pool. What is in use is counted in a bucket for each selector with no wildcard, so an entry for
// tenant "*" gives each tenant its own (bucket.go). Finding a bucket or an entry takes a few map look-ups, however
// many there are.
//
// The rates of a level's entries form a level of their own. Its buckets count admissions in place of holders, until
// [Board.AdvanceWindows] takes them out (rate.go).
//
// So do their budgets. Such a bucket has a meter, which [Board.AdvanceBudgets] reads, and is short for as long as that shows
// the budget spent (budget.go, meter.go). The caller says what the ended leases have spent (spending.go), and stores an event
// for each crossing of 80% and 100% (crossing.go).
//
// # Tiers
//
// The config's order of classes divides the waiters into tiers (tier.go). All that follows happens within one tier,
// and a later tier gets only what the earlier ones neither take nor reserve. Quotas and shares span the tiers.
//
// # The fair order
//
// When room is freed, [Board.Grants] chooses among the waiters of all pools (grant.go, order.go):
//
//  1. Each tenant has one candidate: its first waiter that fits, by priority and then arrival. A
//     waiter that does not fit is passed over, and keeps its place.
//  2. The tenant with the lowest share wins. A share is the units that the tenant holds, over its weight.
//  3. Between equal shares, the candidate with the lower fair tag wins.
//
// # Fair tags
//
// Shares are often equal. In a pool with one slot, every share is 0 whenever the slot is free. Going by
// arrival would then let one tenant's backlog keep all the others out. So each waiter gets a fair tag when
// it is queued, as a packet does in weighted fair queuing, and the tag is stored with it (fairtag.go).
//
// A tenant's tags rise from one waiter to the next, by units over weight. So if acme (weight 2) and bolt
// (weight 1) both have a backlog, acme's tags are 1, 2, 3, 4 and bolt's are 2, 4, and acme gets two grants
// for each of bolt's. A tenant that starts to wait needs a first tag that is neither behind those backlogs
// nor ahead of everybody. Fair queuing takes it from a virtual clock, but a board keeps nothing of the
// past. So it takes the tag of the next waiter that competes for the same capacity, and adds a little
// (competitor.go).
//
// # Reservations
//
// A large request, which is one for several units, could wait for ever while small ones take each unit
// as it is freed. So a tenant's oldest large waiter counts as starving once it has waited for the
// config's HoldAfter, provided that it would fit if every holder ended, except those that are
// [Demand.Stuck]. The oldest 32 starving waiters are tried before the fair order, and each that does not
// fit gets a reservation: capacity that no other waiter or request may take, except an older starving
// one. Reservations are not stored. Each decision works them out again (reservation.go).
//
// A reservation covers the waiter's quotas from the narrowest to the widest, its tenant's own first,
// and stops at the first that is short. So a tenant that waits for its own quota reserves nothing
// that others need. If no quota is short and there is a free slot, it also covers the worker with the
// most room.
//
// A starving waiter still yields to the fair order's choice if that has an earlier fair tag. Otherwise a
// backlog of large requests would defeat both weights and priorities. It yields only so many times: once
// it is first in its queue, every new competitor gets a later tag than its own.
//
// # Joint claims
//
// A joint claim has a waiter in each of its pools. The first takes part in the fair order, and fits only if its members fit
// too, and the quotas have room for their sum. The members only stand in their queues (joint.go, joint_decide.go).
//
// It starves as a large request does. Once none of its quotas is short, its reservation also keeps a slot in each of its pools,
// with a resource or room on a worker (joint_reservation.go). It evicts nobody.
//
// # Guarantees
//
// The waiters that fit within their tenants' guarantees go before all others. So the order has bands: each tier's
// guaranteed waiters, and then each tier's others. Within a band the fair order holds (guarantee.go).
//
// # Preemption
//
// The caller gives holders a standing: evictable, or leaving (standing.go). [Board.Evictions] goes through the waiters in the
// order of grants, works out what each lacks, and has package preempt choose its victims (evict.go, evict_plan.go). The caller
// then marks those as leaving and gives the waiter a [Binding]. [Board.Reclaims] does the same ahead of the grants, for the waiters within
// their guarantees (reclaim.go).
//
// Each limit has a handover: what the leaving holders have of it, and what the bound waiters need. From that follows how much
// of its free room is kept from everybody else, and how much room is still to come for the next waiter (handover.go). Bound
// waiters are granted before the bands. One for which too little is on its way is unmet (binding.go).
//
// # Workers
//
// Among the workers that meet every constraint, the choice goes by most free capacity, least queue
// depth, fewest failures, the preferred region, health, affinity for the tenant, and lastly id
// (fleet.go, place.go).
//
// # Resources
//
// In a pool that lists named resources, a demand also needs a free one that has its name or all of its labels, and gets the
// one that has been free longest. The caller says how each stands (stock.go). A waiter that evicts is bound to one resource,
// which stands for its slot too, and is on its way for as long as it is being cleaned (resources.go).
//
// # Indexes
//
// The rest of the package is there so that a decision need not look at every waiter. It changes no answer.
//
//   - A queue is one tenant's waiters in one pool. It is split into subqueues of waiters that ask for the
//     same thing, so only the first of each subqueue, its front, has to be tried (queue.go).
//   - A subqueue is eligible while the quotas on parts of its queue, such as its workspace's and its key's, have room
//     for it, and only those are tried. Each of a
//     tenant's buckets lists its subqueues by size, so a change in use touches only those that begin or
//     cease to fit (bucket.go).
//   - A ranking is the queues of a pool that have a waiter with the same constraints, in the fair order. A
//     search stops at the first queue that cannot beat the best candidate so far, and skips a whole
//     ranking if its constraints cannot be met (ranking.go).
//   - A pool is ready while it is open and has both a waiter and a free slot. Only those are searched (pool.go).
//   - Most ready pools have a lead: the one queue that their next competitor can come from. The tenants with
//     leads are kept in order of the latest fair tag that they could give a newcomer, so the search for
//     that tag usually ends at the first. A ready pool with no lead is searched each time (lead.go, tagtree.go).
//   - Workers that accept the same demands form a group, which is kept in order of score (fleet.go). Labels
//     do not split a group. It lists the workers that match each set of labels that was asked for (workerlabels.go).
package schedule
