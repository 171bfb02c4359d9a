#!/bin/bash
# A package with a set-uid file, a link and a script is built, installed, upgraded and purged.
mkdir -p package/{DEBIAN,usr/bin}
install -m 4755 /bin/id package/usr/bin/sample
ln -s sample package/usr/bin/sample-link
printf '#!/bin/sh\necho configured >>/work/log\n' >package/DEBIAN/postinst
chmod 755 package/DEBIAN/postinst
for version in 1 2; do
	printf '%s\n' 'Package: sample' "Version: $version" 'Architecture: all' \
		'Maintainer: root' 'Description: a sample' >package/DEBIAN/control
	dpkg-deb --build package sample.deb
	dpkg --install sample.deb
done
[[ $(runuser -u guest -- sample-link -u) == 0 ]]
[[ $(grep -c configured log) == 2 ]]
dpkg --purge sample
[[ ! -e /usr/bin/sample ]]
