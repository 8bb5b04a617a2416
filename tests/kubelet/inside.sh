# Usage: inside.sh PROGRAM... -- COMMAND...
# Furnishes the new namespaces, and runs the command. All that it writes is in memory, and ends with them.
set -eu

for folder in /run /var/lib /var/log; do
  mount -t tmpfs tmpfs "$folder"
done
busybox ip link set lo up

export HOME=/run/home TMPDIR=/run/tmp KUBEBUILDER_ASSETS=/run/programs
export HYPOTHESIS_STORAGE_DIRECTORY=/run/hypothesis PYTHONDONTWRITEBYTECODE=1
export AWS_EC2_METADATA_DISABLED=true
mkdir "$HOME" "$TMPDIR" "$KUBEBUILDER_ASSETS"
while [ "$1" != -- ]; do
  ln -s "$1" "$KUBEBUILDER_ASSETS"
  shift
done
shift

# The shell stays as process 1, which has to reap the containers' orphans.
"$@" &
wait $!
