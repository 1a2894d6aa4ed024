# shellcheck shell=bash
# Functions for commands that run inside the minicluster's guest.

# as_user COMMAND...: runs a command as the unprivileged account "hpc".
as_user() {
    HOME=/home/hpc USER=hpc setpriv --reuid 4242 --regid 4242 --clear-groups "$@"
}

# node_root NODE: prints a path under which the node's own mounts, such as its /dev/shm, are seen.
node_root() {
    echo "/proc/$(<"/run/slurm/$1.pid")/root"
}

# cluster_start [KEY=VALUE...]: starts Slurm, or restarts it, with these changes to slurm.conf.
# Keys that begin with Constrain or Allowed go to cgroup.conf.
cluster_start() {
    local setting file node deadline=$((SECONDS + 180))
    cluster_stop
    mkdir -p /run/slurm/{state,n1,n2}
    mkdir -p /tmp/{n1,n2}
    chmod 1777 /tmp/{n1,n2}
    install -m 644 /run/host/slurm.conf /etc/slurm
    printf '%s\n' "CgroupPlugin=cgroup/$CLUSTER_CGROUP" ConstrainRAMSpace=yes >/etc/slurm/cgroup.conf
    [[ $CLUSTER_CGROUP == v1 ]] || echo IgnoreSystemd=yes >>/etc/slurm/cgroup.conf
    for setting; do
        file=/etc/slurm/slurm.conf
        [[ $setting != Constrain* && $setting != Allowed* ]] || file=/etc/slurm/cgroup.conf
        sed -i "/^${setting%%=*}=/d" "$file"
        echo "$setting" >>"$file"
    done
    slurmctld
    for node in n1 n2; do
        (
            if [[ $CLUSTER_CGROUP == v2 ]]; then
                mkdir -p "/sys/fs/cgroup/system.slice/slurmd-$node.service"
                echo "$BASHPID" >"/sys/fs/cgroup/system.slice/slurmd-$node.service/cgroup.procs"
            fi
            exec env -i PATH="$PATH" unshare --mount sh -c "mount -t tmpfs tmpfs /dev/shm && exec slurmd -N $node"
        )
    done
    until [[ $(sinfo -h -t idle -o %D 2>/dev/null) == 2 && -s /run/slurm/n1.pid && -s /run/slurm/n2.pid ]]; do
        if ((SECONDS > deadline)); then
            echo 'minicluster: Slurm did not start' >&2
            tail /run/slurm/*.log >&2
            return 1
        fi
        sleep 0.3
    done
}

cluster_stop() {
    local file pid
    for file in /run/slurm/*.pid; do
        [[ -s $file ]] || continue
        pid=$(<"$file")
        kill "$pid"
        while [[ -e /proc/$pid/exe ]]; do sleep 0.1; done
        rm -f "$file"
    done
}

export -f as_user node_root cluster_start cluster_stop
