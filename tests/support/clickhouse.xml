<!-- One shard of the tests. It serves as its own file of users. -->
<yandex>
    <logger><level>warning</level><console>1</console></logger>
    <listen_host>127.0.0.1</listen_host>
    <http_port>{port}</http_port>
    <path>./</path>
    <timezone>UTC</timezone>
    <mark_cache_size>268435456</mark_cache_size>
    <compression><case><method>zstd</method><level>6</level></case></compression>

    <users_config>config.xml</users_config>
    <default_profile>default</default_profile>
    <profiles>
        <default><fsync_metadata>0</fsync_metadata></default>
        <!-- Past one group, GROUP BY leaves rows out and says nothing. -->
        <capped>
            <profile>default</profile>
            <max_block_size>1</max_block_size>
            <max_rows_to_group_by>1</max_rows_to_group_by>
            <group_by_overflow_mode>any</group_by_overflow_mode>
        </capped>
    </profiles>
    <quotas><default/></quotas>
    <users>
        <default>
            <password/>
            <networks><ip>127.0.0.1</ip></networks>
            <profile>default</profile>
            <quota>default</quota>
        </default>
        <capped>
            <password/>
            <networks><ip>127.0.0.1</ip></networks>
            <profile>capped</profile>
            <quota>default</quota>
        </capped>
    </users>
</yandex>
