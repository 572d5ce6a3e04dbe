"""What the labs are built from: hosts in namespaces, certificates, servers, and whyconn itself."""
