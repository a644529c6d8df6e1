prepare_tree
configure_build --shared build_all
install_files
