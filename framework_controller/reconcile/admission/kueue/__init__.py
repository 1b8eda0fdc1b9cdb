"""`provider: kueue`. The Framework owns a Workload, and has pods only while Kueue admits that.

Kueue's own integration for pods frees a failed pod only once its replacement exists, which reused pod names forbid.

provider.py     the `Admission`
workload.py     what is asked of Kueue
answers.py      what Kueue has answered, and what that adds to each pod
upkeep.py       the requests that create, update and release the Workload
idleness.py     when a long backoff gives the quota back
pod_webhook.py  how the pods get past Kueue's own webhook
"""
