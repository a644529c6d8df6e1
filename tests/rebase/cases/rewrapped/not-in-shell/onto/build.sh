prepare_tree
configure_build --static
build_all
install_files
