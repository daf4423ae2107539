cat >> sent
