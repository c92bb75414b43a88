package sidecar

import (
	"github.com/prometheus/procfs"
)

// family returns a process and its living descendants, parents first.
func family(pid int) []procfs.ProcStat {
	processes, _ := procfs.AllProcs() // without /proc, a process has no known descendants
	children := map[int][]procfs.ProcStat{}
	var members []procfs.ProcStat
	for _, process := range processes {
		facts, alive := stat(process.PID)
		switch {
		case !alive:
		case facts.PID == pid:
			members = append(members, facts)
		default:
			children[facts.PPID] = append(children[facts.PPID], facts)
		}
	}
	for i := 0; i < len(members); i++ {
		members = append(members, children[members[i].PID]...)
		delete(children, members[i].PID)
	}
	return members
}

// descendsFrom reports whether a process is the ancestor itself or one of its descendants.
func descendsFrom(pid, ancestor int) bool {
	for pid > 1 && pid != ancestor {
		facts, _ := stat(pid)
		pid = facts.PPID
	}
	return pid == ancestor
}

// stat describes a process, and reports whether it is alive.
func stat(pid int) (procfs.ProcStat, bool) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return procfs.ProcStat{}, false
	}
	facts, err := process.Stat()
	return facts, err == nil && facts.State != "Z"
}
