package direct

import (
	"io/fs"
	"path"
	"strings"
)

// hasQuota reports whether a Linux control group limits the process's CPU time, which polling would use up.
// Root is that of the file system.
func hasQuota(root fs.FS) bool {
	groups, _ := fs.ReadFile(root, "proc/self/cgroup") // without the file there are none
	for line := range strings.Lines(string(groups)) {
		_, line, _ = strings.Cut(strings.TrimSpace(line), ":")
		controllers, group, _ := strings.Cut(line, ":")
		mount, file := "sys/fs/cgroup", "cpu.max"
		if strings.Contains(","+controllers+",", ",cpu,") {
			mount, file = "sys/fs/cgroup/cpu", "cpu.cfs_quota_us"
		} else if controllers != "" {
			continue
		}
		// A limit may be on any parent, and a container sees its own group at the top.
		for folder := path.Join(mount, path.Join("/", group)); strings.HasPrefix(folder, mount); folder = path.Dir(folder) {
			if quota, _ := fs.ReadFile(root, path.Join(folder, file)); len(quota) > 0 && quota[0] >= '1' && quota[0] <= '9' {
				return true
			}
		}
	}
	return false
}
