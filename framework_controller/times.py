"""How long the controller waits for things, in seconds, and why.

None of these is a setting. Tests shorten some, so read them as `times.NAME` at the moment of use.
"""

# Requests to the API server.
REQUEST_TIMEOUT_SEC: int = 30  # the server is told to give up then, so an unanswered write cannot take effect later
PREDECESSOR_SEC: float = REQUEST_TIMEOUT_SEC  # after a takeover, a create by the last leader may still take effect
FIRST_REQUEST_BACKOFF_SEC: float = 0.25  # most failures are lost races. It doubles from here
LONGEST_REQUEST_BACKOFF_SEC: float = 5  # so that a quota that has room again is soon noticed
LONGEST_DELETION_BACKOFF_SEC: float = 30  # each pod has its own, and a policy may protect thousands
LASTING_BACKOFF_SEC: float = 2  # a failure that may pass is worth telling once its backoff has grown to this
LOG_READING_SEC: float = 2  # the node may be dead, and the retry waits
LOG_FOLLOWING_SEC: int = 3600  # for the last lines of a pod that is being deleted, whose grace period may be long
CLIENT_SLACK_SEC: float = 5  # past the server's own timeout, so that its answer can still arrive
CREDENTIALS_REREAD_SEC: float = 60  # a token in a file is replaced well before it expires
FIRST_RECONCILE_BACKOFF_SEC: float = 0.05  # after a reconcile that failed, most often of a conflict. It doubles
LONGEST_RECONCILE_BACKOFF_SEC: float = 10  # so that work goes on soon after the API server is back

# Watches.
WATCH_SEC: tuple[int, int] = (30, 60)  # short, since a silent connection is noticed only when its watch fails to end
FIRST_WATCH_BACKOFF_SEC: float = 0.1  # so that a watch that ends at once is no busy loop. It doubles
LONGEST_WATCH_BACKOFF_SEC: float = 5  # a watch that has lasted longer is opened again at once
UNAVAILABLE_WATCH_SEC: float = 15  # for a kind that is not installed or may not be read, which an admin may change

# Writes that nobody waits for: of a Framework's status, and beside it.
WRITE_INTERVAL_SEC: float = 0.5  # so that the changes of many pods share one write
MESSAGE_WRITE_DELAY_SEC: float = 1.5  # more, if nothing but the explanation has changed
BUSY_WRITE_DELAY_SEC: float = 5  # more, while pods are made or deleted in bulk: a write would only compete with them
SIDE_WRITE_DELAY_SEC: float = 0.1  # Events and the nodes' record let the step that they tell of go first

# Leader election. A standby takes over once it has seen the Lease unchanged for the whole duration.
LEASE_DURATION_SEC: int = 15  # as in Kubernetes' own controllers
LEASE_WRITING_SEC: float = 10  # after its last renewal was sent. The rest of the duration is the margin
LEASE_RENEW_SEC: float = 2  # so that several renewals may fail in a row
LEASE_POLL_SEC: float = 1  # how often a standby looks, and so how long a handover takes
LEASE_REQUEST_SEC: float = 4  # so that one dead connection does not cost the Lease
HANDOVER_DRAIN_SEC: float = 1  # for writes under way to be answered, which spares the next leader PREDECESSOR_SEC

# The other Lease, which shows users and rivals that a controller is at work.
PRESENCE_RENEW_SEC: int = 4  # a controller that starts watches a rival's Lease for a little longer than this
PRESENCE_DURATION_SEC: int = 15  # three renewals may be missed before commands say that no controller is at work
RIVAL_RECENT_SEC: float = 60  # by a clock that may differ from ours, so only a renewal that we see proves anything

# The controller's own health.
STUCK_LOOP_SEC: float = 60  # far longer than the longest reconcile
STUCK_WATCH_SEC: float = 300  # a sound watch ends within a minute, and an API server may be away for a few
LONGEST_SLEEP_SEC: float = 3600  # deadlines are on the wall clock, which may jump

# The end of a pod, and retries.
KUBELET_DELAY_SEC: float = 5  # it reports a disruption, or finishes a deletion, after it has stopped the containers
LINGER_SEC: float = 4  # a finished pod stays, so that a command that follows the job can open its log
AGENT_EXIT_SEC: float = 10  # for an agent that was told to exit, so that its pod has ended and can be kept
QUICK_ATTEMPT_SEC: float = 10  # an attempt that ends sooner did no work, and a run of those is retried with a backoff
LONGEST_RETRY_BACKOFF_SEC: int = 300  # as for a container in a crash loop
LONGEST_RESERVED_DELAY_SEC: int = 30  # for a retry that waits longer, no GPU is kept idle

# A gang that is placing its pods.
REFUSED_PATIENCE_SEC: float = 3  # without progress, once all that it lacks has been refused
SILENT_PATIENCE_SEC: float = 15  # without progress, while something has had no answer
FIRST_TRY_SEC: int = 10  # the longest that a scheduler waits before it tries a pod again. It doubles from here
UNANSWERED_TRY_SEC: int = 60  # a volume may be being made
BRIEF_GANG_BACKOFF_SEC: tuple[int, int] = (2, 5)  # at least and at most: enough for other gangs to take the nodes
UNTIL_NODE_PROMISED_SEC: int = 120  # cluster-autoscaler waits 30 s for more GPU pods, and then needs a round or two
AFTER_NODE_PROMISED_SEC: float = 900  # as long as cluster-autoscaler allows a node to come
LONGEST_AUTOSCALER_BACKOFF_SEC: int = 1800  # between two tries for which no node came

# Agents, and restarts in place.
AGENT_CALL_SEC: float = 15  # within this an agent calls: after its container starts, and after a controller does
AGENT_PATIENCE_SEC: int = 60  # an agent with nothing running waits so long for a controller; a failover takes 15 s
CULPRIT_WAIT_SEC: float = 5  # a task that has lost a peer may end sooner than that peer
STACKS_WAIT_SEC: float = 12  # longer than an agent takes at most to dump them
SHORTEST_FIRST_STEP_SEC: int = 60  # for a start-up, unless firstStepTimeoutSec is set
START_UP_SEC: float = 600  # a run that fails sooner, without a step, may have failed of what the last one left
PROGRESS_WRITE_SEC: float = 30  # between writes of status.progress
PROGRESS_CHECK_SEC: float = 10  # progress alone starts no reconcile, so it is looked for once a write is due
WIND_DOWN_SEC: float = 60  # from the last progress of a job that succeeds, for its last save and its exit
UNLEARNT_HANG_SEC: int = 1800  # the least silence that autoHangTimeout calls a hang, before it knows the job's pauses
LEARNT_HANG_SEC: int = 600  # and after. It is also how long NCCL lets one rank keep the others waiting
PAUSES_KNOWN_SEC: int = 7200  # of work, in which most jobs have had an evaluation and a checkpoint
PACE_WINDOW_SEC: float = 60  # steps are timed over so long, and five slow stretches in a row are a slowdown
NOT_FINITE_SEC: float = 10  # with mixed precision, one step's loss may overflow and do no harm

# Notifications.
FIRST_NOTIFY_BACKOFF_SEC: float = 1  # after a destination has not taken a message. It doubles
FIRST_NOTIFY_PAUSE_SEC: int = 600  # after a failure is told, until the next one is. It doubles
LONGEST_NOTIFY_PAUSE_SEC: int = 14400  # so that a crash loop is heard of a few times a day
DEGRADED_AGAIN_SEC: int = 3600  # a job whose speed comes and goes is not told of more often
RECOVERED_SEC: float = 15  # of work after a failure, which is longer than a run in a crash loop lasts

# The endpoint that agents call.
LAST_ANSWER_SEC: float = 0.1  # agents that have obeyed an order wait so long for the others, to share a reconcile
AGENT_GREETING_SEC: float = 15  # a caller that has not shown its token by then only takes up a connection
AGENT_PARTING_SEC: float = 2  # for a caller that is refused to read why, before the connection is closed
TOKEN_CLOCK_SKEW_SEC: float = 60  # between the API server's clock and ours
SHORTEST_KEYS_REREAD_SEC: float = 5  # for a token with an unknown key, which anybody can send
LONGEST_KEYS_REREAD_SEC: float = 3600  # so that a key that was withdrawn stops working
CERTIFICATE_CHECK_SEC: float = 3600  # it is renewed months before its end
CERTIFICATE_RETRY_SEC: float = 5  # no agent can call until there is one

# Elastic roles. Each change of size costs a restart.
CALM_BEFORE_GROWTH_SEC: int = 15  # of work, after a start or a change
FIRST_GROWTH_BACKOFF_SEC: int = 30  # after a shrink, since room that was lost once may soon be lost again. It doubles
LONGEST_GROWTH_BACKOFF_SEC: int = 1800  # a restart in half an hour costs little
SHRINK_FORGOTTEN_SEC: int = 3600  # after this long without another, the backoff starts over
NO_NODE_BEFORE_SHRINK_SEC: float = 30  # the other tasks stand still meanwhile

# When a wait is worth a word in the status. Most are over sooner, and each change of words costs a write.
SLOW_BARRIER_SEC: float = 2  # from the barrier's start
SLOW_SSHD_SEC: float = 2  # from the start of an MPI launcher's wait for its workers
SSHD_OVERDUE_SEC: float = 60  # longer than DNS keeps a wrong answer
SLOW_RESTART_SEC: float = 3  # from the start of a restart's phase
KUEUE_SILENT_SEC: float = 15  # a Kueue that runs has said something of a new Workload by then
SLOW_DELETION_SEC: float = 5  # from the end of the attempt
STUCK_TERMINATING_SEC: float = 3  # past the end of the pod's grace period
SCHEDULER_SILENT_SEC: float = 30  # a scheduler that runs has said something of a new pod by then
CRASH_LOOP_OVER_SEC: float = 10  # a container that has run this long is no longer said to keep crashing

# What no watch reports is asked again.
BARRIER_REVIEW_SEC: float = 3  # whether a barrier's account has been given its permission
MPI_KEYS_CHECK_SEC: float = 10  # the Secret is made again if a pod says that it is missing

# The scheduler.
SETTLED_POD_SEC: float = 300  # a pod outside the queue that has run this long may be a server, so no GPU waits for it
PLACING_SEC: float = 5  # allowed for from a gang's start until its deadline begins to count
STUCK_POD_SEC: float = 60  # at least, past its grace period, before a pod no longer keeps its gang's room or token
END_OF_JOB_SEC: float = 5  # for a gang whose pod has ended to store what follows, before another gives way in its stead
REFUSAL_SEC: float = 3600  # a gang preempts nobody on nodes that have refused it. The cause may pass
QUEUE_NEWS_SEC: float = 2  # a start follows an end at once, and those that wait are told of both in one write
PASSED_OVER_SEC: float = 30  # for a gang whose write is refused, or has held up others this long
LONGEST_SCHEDULER_REST_SEC: float = 60  # a longer one means that the clock has jumped
AUTOSCALER_CHECK_SEC: float = 60  # no watch reports one

# The record of GPU usage.
USAGE_WRITE_SEC: float = 29  # for each namespace whose pods hold GPUs
USAGE_PAUSE_SEC: float = 1  # a pod's end is written at once, but no sooner than this after the last write

# Bad nodes. The agents' lease has its times in agent/protocol.py.
SIGNAL_SETTLES_SEC: float = 3  # a signal that reaches many nodes takes a moment, and the next place may get it too
FIRST_MOVE_BACKOFF_SEC: int = 60  # before a job's third move for a signal within an hour. It doubles
LONGEST_MOVE_BACKOFF_SEC: int = 1800  # as for growth
MOVES_FORGOTTEN_SEC: int = 3600  # the hour in which those moves count
NO_STEP_SEC: float = 600  # a job on a sick node that makes no step for so long loses nothing by waiting for room
LOST_NODE_BARRED_SEC: int = 600  # by then Kubernetes knows that it is gone, or it is back
FAULTY_NODE_BARRED_SEC: int = 3600  # for the job that met the fault. It doubles if that happens there again
UNSEEN_NODE_BARRED_SEC: int = 120  # without nodes in sight, nobody knows whether there is another
CLAIM_EARNED_SEC: int = 20 * 86400  # of one node's work, for one more free move. Real ones fail a tenth as often
NODE_AVOIDED_SEC: float = 6 * 3600  # for so long a mark in a node's record may close it
NODE_SUSPECTED_SEC: float = 24 * 3600  # a quarter of real faults come back within a day
NODE_RECORD_WRITE_SEC: float = 2  # so that the marks of many jobs share a write
NODE_RECORD_REVIEW_SEC: float = 60  # marks fade with no event
