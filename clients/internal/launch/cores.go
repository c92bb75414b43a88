package launch

import (
	"io/fs"
	"path"
	"strconv"
	"strings"
)

// cores is what the machine lets a campaign have.
type cores struct {
	allowed []int // the CPUs that this process may run on
	usable  int   // as many, or fewer under a quota of CPU time
	present int
}

func readCores(root fs.FS, allowed []int) cores {
	present, _ := fs.Glob(root, "sys/devices/system/cpu/cpu[0-9]*")
	return cores{allowed: allowed, usable: max(withinQuota(root, len(allowed)), 1), present: len(present)}
}

// withinQuota lowers a number of cores to what this process's control groups, and all above
// them, may keep busy. GOMAXPROCS would not do: it rounds up, and is never under 2.
func withinQuota(root fs.FS, cores int) int {
	for line := range strings.Lines(readSetting(root, "proc/self/cgroup")) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) < 3 {
			continue
		}
		// Within a container the group's own folder may be mounted as the top, so a
		// missing folder does not end the walk.
		for group := path.Join("/", fields[2]); ; group = path.Dir(group) {
			folder := path.Join("sys/fs/cgroup", fields[1], group)
			limit := strings.Fields(readSetting(root, folder+"/cpu.max") + " " + // version 2, and then version 1
				readSetting(root, folder+"/cpu.cfs_quota_us") + " " + readSetting(root, folder+"/cpu.cfs_period_us"))
			if len(limit) == 2 {
				quota, _ := strconv.Atoi(limit[0]) // "max" and -1 mean none
				period, _ := strconv.Atoi(limit[1])
				if quota > 0 && period > 0 {
					cores = min(cores, quota/period)
				}
			}
			if group == "/" {
				break
			}
		}
	}
	return cores
}

// readSetting returns a file of /proc or /sys, or "" if this kernel has none.
func readSetting(root fs.FS, name string) string {
	text, _ := fs.ReadFile(root, name)
	return strings.TrimSpace(string(text))
}

// placeFuzzers decides who chooses each fuzzer's CPU.
func (p *plan) placeFuzzers(c cores) {
	jobs := len(p.fuzzers)
	switch {
	case p.isSet("AFL_NO_AFFINITY"):
	case jobs == len(c.allowed) && jobs == c.usable:
		p.cpus = c.allowed
	case jobs < c.usable && c.usable == c.present:
		// Each looks for a core that no other campaign has taken.
		p.settings = append(p.settings, "AFL_TRY_AFFINITY=1")
	default:
		// afl-fuzz's own search would leave the allowed CPUs, and cannot see into other containers.
		p.settings = append(p.settings, "AFL_NO_AFFINITY=1")
	}
}
